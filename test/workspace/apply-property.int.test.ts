// Random edits by both sides, applies and undos. APPLY_RUNS and APPLY_SEED ask for more of them, or others.
import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sh } from '../support/folders';
import { begin, contents, projectFrom } from './support';

const RUNS = Number(process.env.APPLY_RUNS ?? 3);
const SEED = Number(process.env.APPLY_SEED ?? 16);
const PATHS = ['a', 'dir/b', 'c', 'new/d'];
const GIT = 'git init -q .';
const COMMIT = 'git add -A; git commit -qm first';
const FILES = 'mkdir dir; for f in a dir/b c; do seq -f "$f-%g" 12 > $f; done';
const SETUPS = {
  'a repository': `${GIT}; ${FILES}; ${COMMIT}`,
  'a plain folder': FILES,
  'uncommitted work': `${GIT}; ${FILES}; git add a; git commit -qm first; echo uncommitted >> a`,
  'CRLF on the disk': `${GIT}; git config core.autocrlf input; ${FILES}; sed -i 's/$/\\r/' a c; ${COMMIT}`,
  'a filter that hides lines': `${GIT}; echo '[ab] filter=x' > .gitattributes; git config filter.x.clean 'sed /^hidden/d'; ${FILES}; sed -i '4a hidden-0' a; ${COMMIT}`,
};

const path = fc.constantFrom(...PATHS);
const edit = (by: 'user' | 'agent', weight: number) => ({
  weight,
  arbitrary: fc.record({
    by: fc.constant(by),
    path,
    how: fc.constantFrom('insert', 'insert', 'insert', 'replace', 'replace', 'cut', 'cut', 'hide', 'chmod', 'delete'),
    line: fc.nat(14),
  }),
});
const action = fc.oneof(
  edit('user', 4),
  edit('agent', 4),
  { weight: 3, arbitrary: fc.record({ apply: fc.option(path, { nil: undefined, freq: 2 }), markers: fc.boolean() }) },
  { weight: 1, arbitrary: fc.record({ undo: fc.constant(true) }) },
);

const linesIn = (dir: string, name: string) =>
  existsSync(join(dir, name)) ? readFileSync(join(dir, name), 'utf8').split(/\r?\n/).slice(0, -1) : [];
const allLines = (dir: string) => new Set(PATHS.flatMap((name) => linesIn(dir, name)));

/** Each line that is written is unique, so that it can be followed. */
function change(dir: string, { path, how, line }: { path: string; how: string; line: number }, text: string) {
  const file = join(dir, path);
  if (how === 'delete') return rmSync(file, { force: true });
  if (how === 'chmod') return existsSync(file) && chmodSync(file, statSync(file).mode ^ 0o111);
  const end = existsSync(file) && readFileSync(file).includes('\r') ? '\r\n' : '\n';
  const lines = linesIn(dir, path);
  const added = how === 'cut' ? [] : [how === 'hide' ? `hidden-${text}` : text];
  lines.splice(line % (lines.length + 1), how === 'cut' || how === 'replace' ? 1 : 0, ...added);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, lines.map((one) => one + end).join(''));
}

test.each(Object.entries(SETUPS))(
  'no edit of the user’s is lost, and no work is passed over, in %s',
  async (name, setup) => {
    const property = fc.asyncProperty(fc.array(action, { minLength: 12, maxLength: 24 }), async (actions) => {
      const dir = projectFrom(setup);
      const { workspace, guest, commit, apply, undo } = await begin(dir);
      const start = allLines(dir);
      const [written, cut] = [new Set<string>(), new Set<string>()];
      const [everGiven, undoable] = [new Set<string>(), [] as { before: string; after: string; given: string[] }[]];

      for (const [number, one] of [...actions, { apply: undefined, markers: true }].entries()) {
        const [linesBefore, before] = [allLines(dir), 'by' in one ? '' : contents(dir)];
        if ('by' in one) {
          change(one.by === 'user' ? dir : workspace.copyDir, one, `${one.by}-${number}`);
          if (one.by === 'agent') continue;
          const now = allLines(dir);
          for (const line of now) if (!linesBefore.has(line)) written.add(line);
          for (const line of linesBefore) if (!now.has(line) && !/^[<=>]{7}/.test(line)) cut.add(line);
          for (const line of written) if (!now.has(line)) written.delete(line);
          continue;
        }
        let markers = false;
        if ('undo' in one) {
          const last = undoable.at(-1);
          if (!last) continue;
          const { conflicts } = await undo();
          if (last.after === before) expect([conflicts, contents(dir)]).toEqual([[], last.before]);
          if (conflicts.length > 0) expect(contents(dir)).toBe(before);
          else for (const line of undoable.pop()!.given) everGiven.delete(line);
          // Undoing may bring back what the apply replaced, whatever became of it since.
          for (const line of allLines(dir)) if (!linesBefore.has(line)) cut.delete(line);
        } else {
          ({ markers } = one);
          const { files: work } = await commit();
          if (one.apply && !work.some(({ path }) => path === one.apply)) continue;
          const request = { files: one.apply ? [one.apply] : undefined, markers };
          const planned = await apply({ ...request, dryRun: true });
          expect(contents(dir)).toBe(before);
          const result = await apply(request);
          expect(result).toEqual(planned);
          if (result.files.length === 0) expect(contents(dir)).toBe(before);
          else expect(await apply(request)).toMatchObject({ files: [] });
          const now = allLines(dir);
          const chosen = one.apply ? [one.apply] : PATHS;
          const wanted = chosen
            .flatMap((file) => linesIn(workspace.copyDir, file))
            .filter((line) => line.startsWith('agent'));
          if (result.conflicts.length === 0)
            expect(wanted.filter((line) => !now.has(line) && !cut.has(line))).toEqual([]);
          // A line that the user cut comes back only inside markers, or if they had kept nothing of the work.
          const wasKept = (line: string) => everGiven.has(line) && linesBefore.has(line);
          const keptWork = chosen.some((file) => start.has(`${file}-1`) && linesIn(dir, file).some(wasKept));
          const back = [...now].filter((line) => cut.has(line) && !linesBefore.has(line));
          if (result.conflicts.length === 0)
            expect(back.filter((line) => keptWork || !line.includes('agent'))).toEqual([]);
          const given = wanted.filter((line) => now.has(line) && !everGiven.has(line));
          for (const line of given) everGiven.add(line);
          for (const line of back) cut.delete(line);
          if (result.files.length > 0) undoable.push({ before, after: contents(dir), given });
        }
        const now = allLines(dir);
        expect([...written].filter((line) => !now.has(line))).toEqual([]);
        expect(sh(dir, 'find . -name ".sandporch*"')).toBe('');
      }
      await workspace.release();
      guest.close();
    });
    await fc.assert(property, { seed: SEED + name.length, numRuns: RUNS, endOnFailure: true });
  },
  RUNS * 30_000,
);
