import { describe, expect, test } from 'vitest';
import { makeProject, sh } from '../support/folders';
import { begin, BRANCH, contents, fingerprint } from './support';

const LINES = 'top\n-\n-\n-\nbottom\n';

test('merges with the user’s own edits, keeps their permissions, and stages nothing', async () => {
  const dir = makeProject({ a: LINES, 'old/gone': '', swap: '', 'tool.sh': '' });
  const { commit, apply } = await begin(dir);
  await commit('sed -i s/top/agent/ a; rm -r old swap; mkdir swap; touch swap/in; chmod +x tool.sh; ln -s a link');
  sh(dir, 'sed -i s/bottom/user/ a; chmod 600 a');
  const before = fingerprint(dir);
  const planned = await apply({ dryRun: true });
  expect(fingerprint(dir)).toBe(before);
  expect(planned).toEqual({
    files: ['a', 'link', 'old/gone', 'swap', 'swap/in', 'tool.sh'],
    conflicts: [],
    warnings: [],
  });
  expect(await apply()).toEqual(planned);
  expect(sh(dir, 'test -x tool.sh; git diff --cached; echo $(cat link) $(stat -c %a a) *')).toBe(
    'agent - - - user 600 a link swap tool.sh',
  );
  expect((await apply()).files).toEqual([]);
});

test('changes nothing on a conflict, unless markers are asked for', async () => {
  const dir = makeProject({ text: LINES, binary: '\0a', deleted: 'a', clean: '' });
  const { commit, apply } = await begin(dir);
  await commit("sed -i s/top/agent/ text; printf '\\0b' > binary; rm deleted; echo agent | tee clean both folder");
  sh(
    dir,
    "sed -i s/top/user/ text; printf '\\0c' > binary; echo user | tee deleted both; mkdir folder; touch folder/mine",
  );
  const before = fingerprint(dir);
  const conflicts = ['binary', 'both', 'deleted', 'folder', 'text'];
  expect(await apply()).toMatchObject({ files: [], conflicts });
  expect(fingerprint(dir)).toBe(before);
  expect(await apply({ markers: true })).toMatchObject({ files: ['both', 'clean', 'text'], conflicts });
  expect(sh(dir, 'head -5 text; cat deleted; ls folder')).toBe(
    '<<<<<<< yours\nuser\n=======\nagent\n>>>>>>> sandporch/work\nuser\nmine',
  );
});

test('follows a file that the user renamed, and stops at one that is gone or has two heirs', async () => {
  const text = (name: string) => `top\n${name} 1\n${name} 2\n${name} 3\n${name} 4\nbottom\n`;
  const dir = makeProject(Object.fromEntries(['a', 'b', 'c', 'd'].map((name) => [`${name}.js`, text(name)])));
  const { commit, apply } = await begin(dir);
  await commit('sed -i s/top/agent/ *.js');
  sh(dir, 'git mv a.js kept.js; git commit -qm move; mkdir lib; mv b.js lib/new.js; sed -i s/bottom/user/ lib/new.js');
  sh(dir, 'mv c.js c.bak; cp d.js d1.js; mv d.js d2.js');
  const before = fingerprint(dir);
  const stopped = await apply();
  expect(stopped).toMatchObject({ files: [], conflicts: ['c.js', 'd.js'] });
  expect(stopped.warnings[0]?.message).toMatch(/deleted, or renamed.*: c.js, d.js/);
  expect(fingerprint(dir)).toBe(before);

  const files = ['a.js', 'b.js'];
  expect(await apply({ files })).toMatchObject({ files: ['kept.js', 'lib/new.js'], conflicts: [] });
  expect(await apply({ files })).toEqual({ files: [], conflicts: [], warnings: [] });
  await commit("sed -i 's/b 2/again/' b.js");
  expect((await apply({ files })).files).toEqual(['lib/new.js']);
  expect(sh(dir, 'echo $(head -1 kept.js) $(cat lib/new.js) *.js')).toBe(
    'agent agent b 1 again b 3 b 4 user d1.js d2.js kept.js',
  );
});

test('takes chosen files and folders, and refuses a name that the branch does not change', async () => {
  const dir = makeProject({ 'app/a': '' });
  const { commit, apply } = await begin(`${dir}/app`);
  await commit('mkdir docs; touch docs/1 docs/2 app/b app/c other é');
  sh(dir, 'ln -s project ../link');
  await expect(apply({ files: ['docs', 'typo'] })).rejects.toThrow(/does not change typo/);
  expect((await apply({ files: ['./docs/', 'b', `${dir}/../link/app/c`, 'e\u0301'] })).files).toEqual([
    'app/b',
    'app/c',
    'docs/1',
    'docs/2',
    'é',
  ]);
  expect((await apply()).files).toEqual(['other']);
});

describe('a second apply', () => {
  const numbers = Array.from({ length: 20 }, (_, at) => `${at + 1}\n`).join('');
  async function appliedOnce() {
    const dir = makeProject({ f: numbers, g: 'g\n', old: 'old\n' });
    const session = await begin(dir);
    await session.commit('sed -i "2s/.*/fixed/; 15a DEBUG" f; echo more >> g; echo new > new; rm old');
    await session.apply();
    return { dir, ...session };
  }

  test('follows later work on the same lines', async () => {
    const dir = makeProject({ a: LINES });
    sh(dir, 'echo uncommitted >> a');
    const { commit, apply } = await begin(dir);
    await commit('sed -i s/top/first/ a; touch mistake');
    await apply();
    sh(dir, 'sed -i s/bottom/user/ a');
    await commit('sed -i s/first/second/ a; rm mistake; touch new');
    expect(await apply()).toEqual({ files: ['a', 'mistake', 'new'], conflicts: [], warnings: [] });
    expect(sh(dir, 'echo $(cat a) *')).toBe('second - - - user uncommitted a new');
  });

  test.each([
    'sed -i /DEBUG/d f',
    'sed -i s/fixed/polished/ f',
    'rm new',
    'mv new renamed',
    'git checkout -q g',
    'git checkout -q old',
    'chmod +x f',
    'sed -i /DEBUG/d f; git add -A; git commit -qm mine',
  ])('brings only what is new after: %s', async (edit) => {
    const { dir, commit, apply } = await appliedOnce();
    sh(dir, edit);
    const before = contents(dir);
    expect((await apply()).files).toEqual([]);
    await commit('echo notes > README');
    expect(await apply()).toMatchObject({ files: ['README'], conflicts: [] });
    sh(dir, 'rm README');
    expect(contents(dir)).toBe(before);
  });

  test('keeps a deleted line out of a file that the session changes again, until it is asked for again', async () => {
    const { dir, commit, apply } = await appliedOnce();
    sh(dir, 'sed -i /DEBUG/d f; rm new');
    await commit('sed -i 8s/.*/later/ f');
    expect(await apply()).toMatchObject({ files: ['f'], warnings: [{ code: 'taken-out', files: ['new'] }] });
    expect(sh(dir, 'grep ^[^0-9] f')).toBe('fixed\nlater');
    expect((await apply({ again: true })).files).toEqual(['f', 'new']);
    expect(sh(dir, 'grep ^[^0-9] f')).toBe('fixed\nlater\nDEBUG');
  });

  test.each([
    ['git checkout -q .', ':'],
    ['git stash -qu', ':'],
    ['git checkout -q .; git clean -fq', 'sed -i s/fixed/better/ f'],
  ])('gives all of the work to one who threw it away with: %s', async (discard, more) => {
    const { dir, commit, apply, run } = await appliedOnce();
    sh(dir, discard);
    await commit(more);
    expect(await apply()).toMatchObject({ conflicts: [], warnings: [] });
    expect(sh(dir, 'tail -n 99 *')).toBe(run('tail -n 99 *'));
  });

  test('keeps out the only line that was given, once the user has deleted it', async () => {
    const dir = makeProject({ a: LINES });
    const { commit, apply } = await begin(dir);
    await commit('echo DEBUG >> a');
    await apply();
    sh(dir, 'sed -i /DEBUG/d a');
    await commit('echo notes > README');
    expect(await apply()).toMatchObject({ files: ['README'], warnings: [{ code: 'taken-out', files: ['a'] }] });
  });

  test('does not pass over a file that has none of the work', async () => {
    const { dir, apply } = await appliedOnce();
    sh(dir, 'git checkout -q f g; sed -i 2s/.*/mine/ f');
    expect((await apply()).warnings).toMatchObject([{ code: 'taken-out', files: ['f', 'g'] }]);
    expect(await apply({ files: ['f'] })).toMatchObject({ files: [], conflicts: ['f'] });
    expect(await apply({ files: ['g'] })).toMatchObject({ files: ['g'], conflicts: [] });
  });

  test.each(['s/top/agent/', '1d'])('has nothing to say after an edit on the line next to %s', async (work) => {
    const dir = makeProject({ a: 'top\nnext\nbottom\n' });
    const { commit, apply } = await begin(dir);
    await commit(`sed -i ${work} a`);
    await apply();
    sh(dir, 'sed -i s/next/mine/ a');
    expect(await apply()).toEqual({ files: [], conflicts: [], warnings: [] });
  });

  test('names the cause when new work builds on what the user took out', async () => {
    const { dir, commit, apply } = await appliedOnce();
    sh(dir, 'rm new');
    await commit('echo newer >> new');
    expect(await apply()).toMatchObject({
      conflicts: ['new'],
      warnings: [{ message: expect.stringContaining('--again') }],
    });
    expect((await apply({ again: true })).files).toEqual(['new']);
  });

  test('takes back what a rewind took back, and keeps the user’s edit', async () => {
    const { dir, workspace, commit, apply } = await appliedOnce();
    sh(dir, 'sed -i 8s/.*/mine/ f');
    await workspace.restore(workspace.startCommit);
    await commit();
    expect((await apply()).files).toEqual(['f', 'g', 'new', 'old']);
    expect(sh(dir, 'git status --porcelain; grep ^[^0-9] f')).toBe(' M f\nmine');
  });

  test('leaves a conflict that the user has resolved', async () => {
    const dir = makeProject({ a: LINES });
    const { commit, apply } = await begin(dir);
    await commit('sed -i s/top/agent/ a');
    sh(dir, 'sed -i s/top/user/ a');
    await apply({ markers: true });
    const nothing = { files: [], conflicts: [], warnings: [] };
    expect(await apply({ markers: true })).toEqual(nothing);
    sh(dir, `sed -i '/^[<=>]/d; /agent/d; s/user/both/' a`);
    expect(await apply()).toEqual(nothing);
    await commit('sed -i s/bottom/later/ a');
    expect((await apply()).conflicts).toEqual([]);
    expect(sh(dir, 'echo $(cat a)')).toBe('both - - - later');
  });

  test.each([
    `git merge -q ${BRANCH}`,
    `git merge -q --squash ${BRANCH}; git commit -qm squashed`,
    `git commit -q --allow-empty -m other; git cherry-pick ${BRANCH}`,
  ])('counts as given what the user took with: %s', async (take) => {
    const dir = makeProject({ f: numbers });
    const { commit, apply } = await begin(dir);
    await commit('sed -i "2s/.*/fixed/; 15a DEBUG" f; touch junk');
    sh(dir, `${take}; sed -i /DEBUG/d f; rm junk; git commit -qam tidy`);
    await commit('sed -i s/fixed/better/ f');
    expect(await apply()).toMatchObject({ files: ['f'], conflicts: [] });
    expect(sh(dir, 'grep ^[^0-9] f; ls')).toBe('better\nf');
  });
});

describe('undo', () => {
  test('puts back files, links, folders and permissions exactly, one apply at a time', async () => {
    const dir = makeProject({ a: LINES, 'old/deep/gone': 'x', swap: 'file', 'folder/in': 'y', tool: '' });
    sh(dir, 'ln -s a link; git add -A; git commit -qm link');
    const { commit, apply, undo } = await begin(dir);
    sh(dir, 'sed -i s/bottom/user/ a; chmod 600 a old/deep/gone; chmod 750 old; mkdir empty folder/empty');
    const states = [contents(dir)];
    await commit(`sed -i s/top/agent/ a; rm -r old swap folder link; mkdir -p swap empty made/deep
      touch swap/in folder link empty/new made/deep/new; chmod +x tool`);
    const { files } = await apply();
    states.push(contents(dir));
    await commit('echo later >> tool');
    await apply();
    const whole = contents(dir);
    await apply();
    expect((await undo({ dryRun: true })).files).toEqual(['tool']);
    await undo();
    expect(contents(dir)).toBe(states[1]);
    expect((await undo()).files).toEqual(files);
    expect(contents(dir)).toBe(states[0]);
    await expect(undo()).rejects.toThrow(/no apply to undo/);
    await apply();
    expect(contents(dir)).toBe(whole);
  });

  test('keeps what was edited since, and changes nothing where that is in its way', async () => {
    const dir = makeProject({ a: LINES, b: LINES, gone: 'old' });
    const { commit, apply, undo } = await begin(dir);
    await commit('sed -i s/top/agent/ a b; rm gone; mkdir made; touch made/new made/other');
    await apply();
    sh(dir, 'sed -i s/bottom/user/ a; chmod +x a; sed -i s/agent/polished/ b; echo mine | tee gone made/new');
    const before = fingerprint(dir);
    const conflicts = ['b', 'gone', 'made/new'];
    expect(await undo()).toMatchObject({ files: [], conflicts });
    expect(fingerprint(dir)).toBe(before);
    expect(await undo({ markers: true })).toMatchObject({ files: ['a', 'b', 'made/other'], conflicts });
    expect(sh(dir, 'test -x a; echo $(cat a gone made/*; head -4 b)')).toBe(
      'top - - - user mine mine <<<<<<< yours polished ======= top',
    );
  });

  test('takes conflict markers out again', async () => {
    const dir = makeProject({ a: LINES });
    const { commit, apply, undo } = await begin(dir);
    await commit('sed -i s/top/agent/ a');
    sh(dir, 'sed -i s/top/user/ a');
    const before = contents(dir);
    await apply({ markers: true });
    await undo();
    expect(contents(dir)).toBe(before);
    expect((await apply()).conflicts).toEqual(['a']);
  });
});

test('warns of files that the editor or git would run, and of links that lead out', async () => {
  const dir = makeProject();
  sh(dir, 'git config core.hooksPath tools/hooks; git config filter.x.clean "sh ./strip.sh"');
  const { commit, apply } = await begin(dir);
  const running = ['.gitattributes', '.husky/pre-commit', '.vscode/tasks.json', 'strip.sh', 'tools/hooks/pre-push'];
  await commit(
    `mkdir -p .husky .vscode tools/hooks; touch ${running.join(' ')} code.js; ln -s ../x out; ln -s ../a.txt tools/in`,
  );
  expect((await apply()).warnings).toMatchObject([
    { code: 'runs-on-host', files: running },
    { code: 'link-leaves-project', files: ['out'] },
  ]);
});

test('puts back what it wrote if a later file cannot be written', async () => {
  const dir = makeProject();
  const { commit, apply } = await begin(dir);
  // The path fits under the user's folder, and the temporary name beside it does not.
  const room = 4085 - dir.length;
  const folder = `${`${'d'.repeat(99)}/`.repeat(Math.floor(room / 100) - 1)}${'e'.repeat(99 + (room % 100))}`;
  await commit(`echo two > a.txt; mkdir -p ${folder}; touch ${folder}/f`);
  await expect(apply()).rejects.toThrow(/Nothing was changed. Could not write/);
  expect(sh(dir, 'cat a.txt; ls -A')).toBe('one\n.git\na.txt');
});
