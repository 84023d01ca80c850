import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { DiskUse } from '../../protocol/methods/companion';
import { examples } from '../arguments';
import type { Cli } from '../cli';
import { table } from '../view/text';

const PROGRESS_MS = 2000;

export function addCleanCommand(program: Command, cli: Cli): void {
  program
    .command('clean')
    .description('show what takes the disk, and free spare copies and caches')
    .option('--dry-run', 'only show it')
    .addHelpText('after', examples('clean', 'clean --dry-run'))
    .action(async ({ dryRun = false }: { dryRun?: boolean }) => {
      const done = new AbortController();
      if (!dryRun) tellWhatIsLeft(cli, done.signal).catch(() => undefined);
      const items = await cli.request('companion.clean', { dryRun }).finally(() => done.abort());
      const freedBytes = freeable(items);
      const did = dryRun ? 'can be freed' : 'freed';
      cli.out.result({ dryRun, freedBytes, items }, (style) => {
        const rows = items.map(({ name, bytes, freed, fix = '' }) => {
          return [name, megabytes(bytes), bytes === 0 ? '' : freed ? style.good(did) : style.dim(`kept. ${fix}`)];
        });
        return `${table(rows)}\n${megabytes(freedBytes)} ${did}.`;
      });
    });
}

async function tellWhatIsLeft(cli: Cli, signal: AbortSignal): Promise<void> {
  for (;;) {
    await sleep(PROGRESS_MS, undefined, { signal });
    const left = freeable(await cli.request('companion.clean', { dryRun: true }));
    if (!signal.aborted) cli.out.note(`Deleting: ${megabytes(left)} left.`);
  }
}

function freeable(items: DiskUse[]): number {
  return items.reduce((sum, { bytes, freed }) => sum + (freed ? bytes : 0), 0);
}

function megabytes(bytes: number): string {
  return `${(bytes / 1024 ** 2).toLocaleString('en', { maximumFractionDigits: 1 })} MB`;
}
