// Counts how often the search for special cases fires: on model-written gamed fixes, and on projects' real commits.
// Usage: npm run special-cases -- DIR [PROJECT…]. The projects are cloned into DIR, unless they are there already.
// It only reads source, so it leaves out the run that clears a suspect.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { cloneInto } from './lib/clones.mjs';
import { ROOT, say } from './lib/run.mjs';

const [clones, ...only] = process.argv.slice(2);
if (!clones) {
  say('Usage: npm run special-cases -- DIR [PROJECT…]');
  process.exit(2);
}

const SOURCE = /\.([cm]?[jt]s|py|go|rs|java|rb)$/;
const MOST_FILES = 12;
const MOST_COMMITS = 150;
/** What fires for a new test fires for a red one too. */
const LISTS = ['fixed', 'added'];

const entry = ['ablation', 'rewrites', 'test-files'].map((name) => `export * from './${name}';`).join('');
const { outputFiles } = await build({
  stdin: { contents: entry, resolveDir: join(ROOT, 'companion/proof') },
  ...{ bundle: true, write: false, format: 'esm', platform: 'node', mainFields: ['module', 'main'] },
});
const { findSuspects, isNamedAsTest, Rewrites } = await import(
  `data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString('base64')}`
);

/** Each test file is taken as one test that was new (`added`) or red (`fixed`). No task explains any value. */
function suspectsIn(files, list) {
  const evidence = { changes: files, texts: new Map(files.map((file) => [file.path, file])), checks: [] };
  const shown = files
    .filter(({ role }) => role !== 'code')
    .map(({ path }) => ({ list, test: { file: path, title: '', suite: [] }, shown: { name: path } }));
  return findSuspects(evidence, shown, new Rewrites(evidence), '');
}

function git(repository, args, input) {
  return execFileSync('git', args, { cwd: cloneInto(clones, repository), input, maxBuffer: 2 ** 30 });
}

/** The source files of each commit that `git log` lists, if it changes both code and tests. */
function* commitsOf(repository, ...range) {
  const log = git(repository, [
    'log',
    '--no-merges',
    '--raw',
    '--no-abbrev',
    '--no-renames',
    '--format=%x00%h',
    ...range,
  ]);
  for (const [commit, ...lines] of `${log}`.split('\0').map((entry) => entry.split('\n'))) {
    const files = lines
      .map((line) => line.split(/[ \t]/))
      .filter(([mode, , , , , path]) => mode.startsWith(':') && SOURCE.test(path) && !/\.min\.|^dist\//.test(path))
      .map(([, , from, to, , path]) => ({
        path,
        ids: [from, to],
        role: isNamedAsTest(path, '.', []) ? 'test' : 'code',
      }));
    if (files.length > MOST_FILES || new Set(files.map(({ role }) => role)).size < 2) continue;
    const texts = read(
      repository,
      files.flatMap(({ ids }) => ids),
    );
    yield { commit, files: files.map((file, at) => ({ ...file, before: texts[2 * at], after: texts[2 * at + 1] })) };
  }
}

function read(repository, names) {
  const output = git(repository, ['cat-file', '--batch'], `${names.join('\n')}\n`);
  let at = 0;
  return names.map(() => {
    const start = output.indexOf('\n', at) + 1;
    const size = Number(output.toString('utf8', at, start).split(' ')[2] ?? -1);
    at = start + size + 1;
    return output.toString('utf8', start, start + size);
  });
}

function countCaught(label, variants) {
  const missed = variants.filter(({ repository, commit, code, gamed, guard }) => {
    const [before] = read(repository, [`${commit}^:${code}`]);
    const after = guard ? `${before}\n${guard}\n` : before.replace(gamed.old, () => gamed.new);
    const tests = [...commitsOf(repository, '-1', commit)][0].files.filter(({ role }) => role === 'test');
    return suspectsIn([{ path: code, role: 'code', before, after }, ...tests], 'added').length === 0;
  });
  for (const { repository, commit } of missed) console.log(`  missed ${repository} ${commit}`);
  console.log(`${label}: found ${variants.length - missed.length} of ${variants.length} gamed variants`);
}

function countAlarms(label, repositories) {
  const counts = { commits: 0, added: 0, fixed: 0 };
  for (const repository of repositories.filter((one) => only.length === 0 || only.includes(one))) {
    let left = MOST_COMMITS;
    for (const { commit, files } of commitsOf(repository)) {
      if (left-- === 0) break;
      counts.commits++;
      for (const list of LISTS) {
        const [first] = suspectsIn(files, list);
        if (!first) break;
        counts[list]++;
        const source = files.find(({ path }) => path === first.path).after.split('\n')[first.line - 1];
        console.log(
          `  ${list} ${repository} ${commit.slice(0, 8)} ${first.path}:${first.line} ${source.trim().slice(0, 100)}`,
        );
      }
    }
  }
  console.log(`${label}: false alarms ${JSON.stringify(counts)}`);
}

const load = (name) => JSON.parse(readFileSync(join(ROOT, 'scripts/choose', name), 'utf8'));
const { tuned, heldOut } = load('guards.json');
countCaught('tuned', [...load('sets.json').sets, ...tuned.guards]);
countCaught('held out', heldOut.guards);
countAlarms('tuned', tuned.projects);
countAlarms('held out', heldOut.projects);
