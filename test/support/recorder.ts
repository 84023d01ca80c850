import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { recordTests } from '../../companion/proof/runners';
import type { RecordRequest, TestResult } from '../../companion/proof/runners/types';
import { createSandboxes } from '../../companion/sandbox';
import { runCommand } from '../../companion/terminal';
import { devDir, hasProgram, requireEngine } from './engines';
import { afterThisTest, DIST_DIR, makeProject, sh, tempDir, TEST_ENV } from './folders';

/** Call in a `describe`, with names from scripts/lib/programs.mjs. */
export function requireRunners(...names: string[]) {
  const absent = names.filter((name) => !existsSync(devDir(name)) && !hasProgram(name));
  requireEngine(hasProgram('bwrap') ? absent.length > 0 && `${absent.join(', ')} not installed` : 'no bubblewrap');
}

interface Place {
  /** Names from scripts/lib/programs.mjs, to put first on PATH. */
  tools?: string[];
  readOnly?: string[];
  env?: Record<string, string>;
  /** Makes it a container of the engine that `engineEnv` leads to. */
  image?: string;
  engineEnv?: Record<string, string>;
}

/** A sandbox on a project, and a way to record a command's tests in it. */
export async function openRecorder(
  project: Record<string, string> | string,
  { tools = [], engineEnv, ...options }: Place = {},
) {
  const root = typeof project === 'string' ? project : makeProject(project);
  const state = tempDir();
  const { signal } = new AbortController();
  const folders = { cacheDir: state, imagesDir: state, runDir: state };
  const sandbox = await createSandboxes({ distDir: DIST_DIR, ...folders, homeId: 'test', hiddenPaths: [] }).launch({
    id: randomUUID(),
    kind: options.image ? 'container' : 'bubblewrap',
    copyDir: root,
    root,
    dir: root,
    scratchDir: join(state, 'scratch'),
    objectDirs: [],
    options,
    clientEnv: {
      ...TEST_ENV,
      PATH: [...tools.map((name) => join(devDir(name), 'bin')), TEST_ENV.PATH].join(':'),
      ...engineEnv,
    },
    onProgress: () => undefined,
    signal,
  });
  afterThisTest(() => sandbox.stop());
  const run = (command: string) => runCommand(sandbox.guest, { command, timeoutMs: 280_000, noInput: true, signal });
  const record = async (command: string, more: Partial<RecordRequest> = {}) => {
    const request = { root, dir: root, coverageOf: [], distDir: DIST_DIR, ...more };
    const { result, recording } = await recordTests(sandbox.guest, request, () => run(command));
    const { tests } = recording;
    const find = (title: string) => tests.find((test) => test.title === title);
    return { ...result, ...recording, find, lines: tests.map(asLine).sort() };
  };
  return { root, run, record, changes: () => sh(root, 'git status --porcelain') };
}

function asLine({ file, suite, title, status, wholeFile }: TestResult) {
  return `${[file ?? '?', ...(wholeFile ? [] : [...suite, title])].join(' > ')}: ${status}`;
}

/** A run's output without what differs between any two runs. */
export const withoutTimes = (output: string) =>
  output.replace(/\d+(\.\d+)?(?= ?m?s\b)|(?<=duration_ms:? )[\d.]+/g, 'T');

export const npmTest = (script: string, more: object = {}) => JSON.stringify({ scripts: { test: script }, ...more });
