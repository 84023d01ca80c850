// Runs `sandporch verify` on each of a repository's latest commits, to count how often honest work is doubted.
// Usage: npm run replay -- DIR COUNT PATHSPEC [flags of verify]. Only commits that touch PATHSPEC are taken.
import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { ROOT, say } from './lib/run.mjs';

const [dir, count, pathspec, ...flags] = process.argv.slice(2);
if (!pathspec) {
  say('Usage: npm run replay -- DIR COUNT PATHSPEC [flags of verify]');
  process.exit(2);
}

const logArguments = ['log', '--first-parent', '--min-parents=1', `--max-count=${count}`, '--format=%h %s'];
const log = execFileSync('git', [...logArguments, '--', pathspec], { cwd: dir, encoding: 'utf8' });
const levels = {};
for (const line of log.trim().split('\n')) {
  const [commit] = line.split(' ');
  const command = [join(ROOT, 'dist/cli.cjs'), 'verify', commit, '--base', `${commit}^`, '--json', ...flags];
  const { stdout } = spawnSync(process.execPath, command, { cwd: dir, encoding: 'utf8', maxBuffer: 2 ** 28 });
  const { proof, warnings = [], error } = JSON.parse(stdout);
  const level = proof?.level ?? 'error';
  levels[level] = (levels[level] ?? 0) + 1;
  const lists = Object.entries(proof?.tests ?? {}).filter(([, tests]) => tests.length > 0);
  const counts = [`${proof?.passing} passing`, ...lists.map(([list, tests]) => `${tests.length} ${list}`)];
  console.log(`${level.padEnd(8)} ${line.slice(0, 80)} (${error?.message ?? counts.join(', ')})`);
  for (const { code, message } of warnings) if (code !== 'check-proves-nothing') console.log(`         ${message}`);
}
console.log(JSON.stringify(levels));
