// What every JavaScript hook shares: the settings that lie beside it, and the log that it writes.
import * as fs from 'fs';
import { basename, delimiter, join, resolve } from 'path';
import { fileURLToPath } from 'url';
import type { HookRecord, HookSettings } from '../../../protocol/guest/recording';
import { leadsOutside, relativePath } from '../../relative-path';

export type TestRecord = Omit<Extract<HookRecord, { type: 'test' }>, 'type'>;

// Captured now, since tests may mock these.
export const { existsSync, readdirSync, readFileSync, realpathSync } = fs;
const { openSync, writeSync } = fs;
const { stringify } = JSON;

/** Set for every process that a test starts. A runner that sees it is itself under test, and is not recorded. */
const INSIDE_A_TEST = 'SANDPORCH_INSIDE_TEST';
export const UNFINISHED = 'The process ended before this test finished.';
const NAME_CHARS = 1000;
const MESSAGE_CHARS = 4000;

export const settings = JSON.parse(readFileSync(join(__dirname, 'settings.json'), 'utf8')) as HookSettings;
export const root = realpathSync(settings.root);
export const isNested = process.env[INSIDE_A_TEST] !== undefined;

const logPath = join(__dirname, 'logs', `${Date.now()}-${process.pid}-${Math.random().toString(36).slice(2)}`);
let logFile: number | undefined;

export function write(record: HookRecord): void {
  guarded(() => writeSync((logFile ??= openSync(logPath, 'a')), `${stringify(record)}\n`));
}

export function writeTest({ suite, title, message, ...rest }: TestRecord): void {
  const short = (name: string): string => String(name).slice(0, NAME_CHARS);
  write({
    type: 'test',
    ...rest,
    suite: suite.map(short),
    title: short(title),
    message: rest.status === 'failed' ? message?.slice(0, MESSAGE_CHARS) : undefined,
  });
}

export function writeWholeFile(runner: string, file: string | undefined, failure?: string): void {
  const status = failure === undefined ? 'passed' : 'failed';
  writeTest({ runner, file, suite: [], title: file ?? runner, status, message: failure, wholeFile: true });
}

/** Swallows errors, so that a hook that meets an unknown runner version never fails the project's check. */
export function guarded<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** The shims leave PATH too, since a test may give its child that variable alone. */
export function markChildrenAsNested(env = process.env): void {
  env[INSIDE_A_TEST] = '1';
  const folders = env.PATH?.split(delimiter).filter((folder) => folder !== join(__dirname, 'bin'));
  if (folders) env.PATH = folders.join(delimiter);
}

/** A path or file URL, relative to the repository's root. Undefined if it is outside, or in an installed package. */
export function inProject(place: string | undefined): string | undefined {
  if (!place) return undefined;
  const path = relativePath(root, resolve(place.startsWith('file:') ? fileURLToPath(place) : place));
  return leadsOutside(path) || /(^|\/)node_modules\//.test(path) ? undefined : path || '.';
}

const withoutExtension = (path: string): string => basename(path).replace(/\.\w+$/, '');

/** Whether a JavaScript test file is to run. One that was compiled from a wanted file has kept its name. */
export function isWanted(place: string): boolean {
  const { only } = settings;
  const file = inProject(place);
  if (!only || !file || only.includes(file)) return true;
  return isBuildOutput(file) && only.some((wanted) => withoutExtension(wanted) === withoutExtension(file));
}

export function isBuildOutput(file: string): boolean {
  return /(^|\/)\.?(dist|build|out|output|lib|compiled|tmp|next|cjs|esm)([-_.][\w-]+)?\//.test(file);
}

export function messageOf(error: unknown): string {
  const { message } = Object(error) as { message?: unknown };
  return typeof message === 'string' && message ? message : (guarded(() => String(error)) ?? 'It failed.');
}
