// The `multipass` command: finding it, running it, and putting its failures into words.
import { createReadStream, statSync } from 'node:fs';
import { Readable } from 'node:stream';
import { z } from 'zod';
import { SandporchError } from '../../protocol/errors';
import type { Environment } from '../../protocol/shapes';
import { findProgram } from '../../system/programs';
import { type Outcome, runProgram, type RunOptions } from '../run-program';
import { Unavailable } from '../unavailable';

/** From here on, `delete --purge` also powers off an instance that is starting, suspended or hung. */
const OLDEST = { major: 1, minor: 14 };
const UPLOAD_MS = 10 * 60_000;

/**
 * Node gives a child sockets for its standard streams, and AppArmor closes those when one snap starts another, as
 * VS Code's snap would Multipass's. Real pipes are let through.
 */
const THROUGH_PIPES = 'exec 3<&0; exec "$@" < <(exec cat <&3 2>/dev/null) > >(exec cat) 2> >(exec cat >&2) 3<&-';

const Versions = z.object({ multipass: z.string(), multipassd: z.string().optional() });
const Info = z.object({ info: z.record(z.string(), z.object({ ipv4: z.array(z.string()) })) });

const FAILURES: [pattern: RegExp, problem: string, fix: string][] = [
  [
    /cannot connect to the multipass socket/,
    "Multipass's service is not running.",
    process.platform === 'darwin'
      ? 'Run `sudo launchctl kickstart -k system/com.canonical.multipassd`.'
      : 'Run `sudo snap restart multipass`.',
  ],
  [
    /socket access denied/,
    "You may not use Multipass's socket.",
    'Join the group that owns it (sudo, admin or wheel), and log in again.',
  ],
  [
    /not authenticated/,
    'Multipass does not know this user.',
    'Run `multipass authenticate` with the passphrase that its first user sets by `multipass set local.passphrase`.',
  ],
  [
    /No route to host/,
    'Multipass cannot reach its instance.',
    'On a Mac, allow your terminal or editor under Privacy & Security, Local Network. A VPN can also be in the way.',
  ],
  [
    /timed out waiting for/i,
    "Multipass's instance did not come up in time.",
    'See whether `multipass launch` works by itself. A firewall or VPN often keeps an instance from getting an address.',
  ],
  [
    /Unable to find an image|Remote ".*" is unknown|Invalid remote and source image/,
    'Multipass does not have that image, or cannot reach its image server.',
    'Pass --image with a name from `multipass find`, such as 24.04. A container image does not work here.',
  ],
];

export class Multipass {
  private readonly program: string;
  private readonly bash: string;

  constructor(readonly env: Environment) {
    const program = findProgram('multipass', env) ?? findProgram('multipass', { PATH: '/snap/bin' });
    if (!program) {
      const command = process.platform === 'darwin' ? 'brew install --cask multipass' : 'sudo snap install multipass';
      throw new Unavailable('Multipass is not installed.', `Run \`${command}\`.`);
    }
    this.program = program;
    this.bash = findProgram('bash', env) ?? '/bin/bash';
  }

  /** A bash script in which "$1" is `multipass`, and the arguments follow. It reads none of the user's start-up files. */
  script(script: string, ...args: string[]): string[] {
    return [this.bash, '--norc', '-p', '-c', script, 'bash', this.program, ...args];
  }

  /** Runs a command as root in an instance. With no terminal, Multipass passes any bytes unchanged. */
  execCommand(instance: string, command: string[]): string[] {
    return this.script(THROUGH_PIPES, 'exec', instance, '--no-map-working-directory', '--', 'sudo', '-n', ...command);
  }

  /** Gives the output of a command that has to succeed. `doing` completes "Multipass could not…". */
  async exec(instance: string, command: string[], doing: string, options: Partial<RunOptions> = {}): Promise<string> {
    // Some releases spin for ever if their input has ended and the command writes to standard error.
    const all = { input: Readable.from([]), ...options, env: this.env };
    return outputOf(await runProgram(this.execCommand(instance, command), all), doing);
  }

  /** It goes by standard input, since the snap's `transfer` cannot read hidden folders or /tmp. */
  async upload(instance: string, file: string, target: string, signal: AbortSignal): Promise<void> {
    const receive = ['sh', '-c', 'mkdir -p "${1%/*}" && head -c "$0" >"$1"', `${statSync(file).size}`, target];
    const input = createReadStream(file);
    await this.exec(instance, receive, 'copy a file to its instance', { input, signal, timeoutMs: UPLOAD_MS }).finally(
      () => input.destroy(),
    );
  }

  /** Throws unless a recent enough service answers. */
  async version(): Promise<string> {
    const { multipass, multipassd } = await this.json(Versions, ['version'], 'give its version');
    // `version` succeeds without the service, and does not say why that is absent.
    if (!multipassd) outputOf(await this.run(['list', '--format', 'json']), 'reach its service');
    const version = multipassd ?? multipass;
    const [major = 0, minor = 0] = version.split('.').map(Number);
    if ((major - OLDEST.major || minor - OLDEST.minor) >= 0) return version;
    throw new Unavailable(`Multipass ${version} is too old.`, `Install ${OLDEST.major}.${OLDEST.minor} or later.`);
  }

  async addressOf(instance: string, signal: AbortSignal): Promise<string> {
    const { info } = await this.json(Info, ['info', instance], 'describe its instance', signal);
    const address = info[instance]?.ipv4[0];
    if (!address) throw explainFailure('it has none', "give its instance's address");
    return address;
  }

  /** Purges this instance alone. The `purge` command would also take those that the user may want to recover. */
  async delete(instance: string): Promise<void> {
    const outcome = await this.run(['delete', '--purge', instance]);
    if (!outcome.errorText.includes(`"${instance}" does not exist`)) outputOf(outcome, `delete ${instance}`);
  }

  private run(args: string[], signal?: AbortSignal): Promise<Outcome> {
    return runProgram(this.script(THROUGH_PIPES, ...args), { env: this.env, signal });
  }

  private async json<T>(schema: z.ZodType<T>, args: string[], doing: string, signal?: AbortSignal): Promise<T> {
    const output = outputOf(await this.run([...args, '--format', 'json'], signal), doing);
    try {
      return schema.parse(JSON.parse(output));
    } catch {
      throw explainFailure('its answer is not the JSON that was expected', doing);
    }
  }
}

function outputOf({ ok, stdout, errorText }: Outcome, doing: string): string {
  if (ok) return stdout;
  throw explainFailure(errorText, doing);
}

export function explainFailure(errorText: string, doing: string): SandporchError {
  const known = FAILURES.find(([pattern]) => pattern.test(errorText));
  return known
    ? new Unavailable(known[1], known[2])
    : new SandporchError('setup', `Multipass could not ${doing}: ${errorText}.`);
}
