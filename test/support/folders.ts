import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const REPO_DIR = fileURLToPath(new URL('../..', import.meta.url));
export const DIST_DIR = join(REPO_DIR, 'dist');

/** With this set, every Node program spends longer on certificates than on starting. Only the npm registry may need it. */
const { NODE_EXTRA_CA_CERTS, ...inherited } = process.env as Record<string, string>;
export const REGISTRY_ENV: Record<string, string> = NODE_EXTRA_CA_CERTS ? { NODE_EXTRA_CA_CERTS } : {};

/** This process's environment, with a git identity and none of the user's git settings or model keys. */
export const TEST_ENV: Record<string, string> = {
  ...Object.fromEntries(
    Object.entries(inherited).filter(
      ([name]) =>
        !/^(OPENAI|ANTHROPIC|OLLAMA|OPENROUTER|GEMINI|GOOGLE|AZURE|AWS|SANDPORCH|GIT)_|^(https?|all|no)_proxy$/i.test(
          name,
        ),
    ),
  ),
  // Tests start the engines that they need, and never speak to the user's own Docker.
  DOCKER_HOST: 'unix:///dev/null',
  // Nor to their Ollama. Nobody can listen on port 0.
  OLLAMA_HOST: '127.0.0.1:0',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_AUTHOR_NAME: 'Test',
  GIT_AUTHOR_EMAIL: 'test@example.com',
  GIT_COMMITTER_NAME: 'Test',
  GIT_COMMITTER_EMAIL: 'test@example.com',
};

/** Hands over a clean-up. The default runs it when the present test ends. */
export type Defer = (cleanUp: () => unknown) => void;
export const afterThisTest: Defer = (cleanUp) => onTestFinished(async () => void (await cleanUp()));

/** For things that a whole file shares: pass `defer` in `beforeAll`, and `cleanUp` to `afterAll`. */
export function cleanUps() {
  const stack: (() => unknown)[] = [];
  return {
    defer: ((cleanUp) => void stack.push(cleanUp)) as Defer,
    cleanUp: async () => {
      while (stack.length > 0) await stack.pop()!();
    },
  };
}

export function tempDir(defer = afterThisTest) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'porch-test-')));
  defer(() => execFileSync('sh', ['-c', 'rm -rf "$0" 2>/dev/null || { chmod -R u+rwX "$0"; rm -rf "$0"; }', dir]));
  return dir;
}

export function writeFiles(dir: string, files: Record<string, string | Buffer>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
}

export function sh(dir: string, script: string) {
  return execFileSync('bash', ['-ec', script], { cwd: dir, env: TEST_ENV, encoding: 'utf8', stdio: 'pipe' }).trimEnd();
}

/** A repository with these files in one commit. */
export function makeProject(files: Record<string, string | Buffer> = { 'a.txt': 'one\n' }, defer = afterThisTest) {
  const dir = join(tempDir(defer), 'project');
  writeFiles(dir, files);
  sh(dir, 'git init -q -b main . && git add -A && git commit -qm first');
  return dir;
}
