import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { DIST_DIR, REPO_DIR, sh, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';

export const SAMPLE_MODEL = `scripted/${join(REPO_DIR, 'media/sample/script.json')}`;
const TRUST_VARIABLES = /CA_CERTS|CA_BUNDLE|CAINFO|_CERT(_FILE|_DIR)?$/;

interface Run {
  /** What runs the CLI's bundle. */
  node?: string[];
  env?: Record<string, string>;
  files?: Record<string, string>;
  flags?: string[];
}

/** Runs the sample's task with a new companion, which has none of this machine's variables about certificates. */
export async function runSample({ node = [process.execPath], env, files = {}, flags = [] }: Run) {
  const dir = join(tempDir(), 'project');
  cpSync(join(REPO_DIR, 'media/sample/project'), dir, { recursive: true });
  writeFiles(dir, files);
  sh(dir, 'git init -q -b main . && git add -A && git commit -qm first');
  const plain = Object.entries(testHome().env).filter(([name]) => !TRUST_VARIABLES.test(name));
  const cli = (...words: string[]) =>
    execa(node[0]!, [...node.slice(1), join(DIST_DIR, 'cli.cjs'), ...words, '--json'], {
      ...{ cwd: dir, env: { ...Object.fromEntries(plain), ...env }, extendEnv: false },
      ...{ stdin: 'ignore', reject: false },
    });
  const model = flags.includes('--model') ? [] : ['--model', SAMPLE_MODEL];
  const { stdout, stderr } = await cli('run', 'Fix the test', '--check', 'npm test', ...model, ...flags);
  return { dir, cli, report: stdout ? JSON.parse(stdout) : { stderr } };
}
