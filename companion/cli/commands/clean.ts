import type { Command } from 'commander';
import { examples } from '../arguments';
import type { Cli } from '../cli';
import { table } from '../view/text';

export function addCleanCommand(program: Command, cli: Cli): void {
  program
    .command('clean')
    .description('show what takes the disk, and free spare copies and caches')
    .option('--dry-run', 'only show it')
    .addHelpText('after', examples('clean', 'clean --dry-run'))
    .action(async ({ dryRun = false }: { dryRun?: boolean }) => {
      const items = await cli.request('companion.clean', { dryRun });
      const freedBytes = items.reduce((sum, { bytes, freed }) => sum + (freed ? bytes : 0), 0);
      const did = dryRun ? 'can be freed' : 'freed';
      cli.out.result({ dryRun, freedBytes, items }, (style) => {
        const rows = items.map(({ name, bytes, freed, fix = '' }) => {
          return [name, megabytes(bytes), bytes === 0 ? '' : freed ? style.good(did) : style.dim(`kept. ${fix}`)];
        });
        return `${table(rows)}\n${megabytes(freedBytes)} ${did}.`;
      });
    });
}

function megabytes(bytes: number): string {
  return `${(bytes / 1024 ** 2).toLocaleString('en', { maximumFractionDigits: 1 })} MB`;
}
