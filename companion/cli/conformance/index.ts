// `doctor --conformance`: tries a real sandbox on this machine, and prints a result that can be pasted into a report.
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { release, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { dial } from '../../client';
import { SandporchError } from '../../protocol/errors';
import type { Options } from '../../protocol/options';
import { VERSION } from '../../protocol/version';
import type { Cli } from '../cli';
import { catchInterrupts } from '../interrupts';
import type { Style } from '../view/style';
import { indent } from '../view/text';
import { type CheckResult, runChecks } from './checks';
import { createFixture } from './fixture';

export type ConformanceFlags = Pick<Options, 'sandbox' | 'image'>;

const MARKS = { passed: ['✓', 'good'], failed: ['✗', 'bad'], skipped: ['-', 'dim'] } as const;

export async function runConformance(cli: Cli, flags: ConformanceFlags): Promise<void> {
  const { sandbox, checks } = await inOwnHome(cli, flags.image, async (dir) => {
    cli.out.note('Starting a sandbox on a throwaway project.');
    const fixture = await createFixture(cli, dir, flags);
    return { sandbox: fixture.sandbox, checks: await runChecks(fixture) };
  });
  const ok = checks.every(({ status }) => status !== 'failed');
  if (!ok) process.exitCode = 1;
  const system = `${process.platform} ${release()} ${process.arch}, Node ${process.versions.node}`;
  const heading = `Sandporch ${VERSION}, ${[sandbox, flags.image].filter(Boolean).join(' ')}, ${system}`;
  cli.out.result({ ok, version: VERSION, sandbox, image: flags.image, system, checks }, (style) =>
    [style.plain(heading), ...checks.map((check) => render(check, style)), totalsOf(checks)].join('\n'),
  );
}

/**
 * Runs `use` with a companion of its own, so that the user's sessions are untouched and their hooks and publishing
 * do not apply. Its home is inside the user's, since a virtual machine links to its image's files.
 */
async function inOwnHome<T>(cli: Cli, image = 'default', use: (dir: string) => Promise<T>): Promise<T> {
  const interrupted = catchInterrupts();
  const { stateDir } = cli.home;
  const home = mkdtempSync(join(stateDir, 'conformance-'));
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'sandporch-conformance-')));
  process.env.SANDPORCH_HOME = home;
  try {
    if (image === basename(image) && existsSync(join(stateDir, 'images', image, 'image.json'))) {
      mkdirSync(join(home, 'images'), { recursive: true });
      symlinkSync(join(stateDir, 'images', image), join(home, 'images', image));
    }
    await cli.client();
    return await new Promise<T>((resolve, reject) => {
      const cancel = (): void => reject(new SandporchError('cancelled', 'Interrupted.'));
      if (interrupted.aborted) return cancel();
      interrupted.addEventListener('abort', cancel);
      use(dir).then(resolve, reject);
    });
  } finally {
    const client = await dial(cli.home);
    await client?.request('companion.stop', {}).catch(() => undefined);
    await client?.closed;
    for (const folder of [cli.home.runDir, home, dir]) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

function render({ name, status, detail }: CheckResult, style: Style): string {
  const [mark, tone] = MARKS[status];
  return `${style[tone](mark)} ${name}${detail ? `\n${indent(style.plain(detail))}` : ''}`;
}

function totalsOf(checks: CheckResult[]): string {
  const count = (wanted: string): string => `${checks.filter(({ status }) => status === wanted).length} ${wanted}`;
  return `${Object.keys(MARKS).map(count).join(', ')}.`;
}
