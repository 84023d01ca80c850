import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { FIND_PRIVATE, newUser, PRIVATE } from './support';

requirePrograms('bwrap', 'tmux');

test("git has the user's name and habits, none of their secrets, and no stash", async () => {
  const config = join(tempDir(), 'config');
  const unset = Object.fromEntries(
    ['AUTHOR', 'COMMITTER'].flatMap((who) =>
      ['NAME', 'EMAIL'].map((what) => [`GIT_${who}_${what}`, undefined as never]),
    ),
  );
  const user = newUser([], { ...unset, GIT_CONFIG_GLOBAL: config });
  const dir = makeProject();
  await user.onHost(
    dir,
    `git config --global user.name 'A "B" \\C'; git config --global user.email a@example.com; git config --global init.defaultBranch trunk
     git config --global http.extraHeader ${PRIVATE}; git config --global commit.gpgSign true; echo ${PRIVATE} > a.txt; git stash -q`,
  );
  const { run } = await user.start(dir);
  expect(await run('git config --global safe.directory')).toBe('*');
  expect(await run('git config -l; git cat-file --batch-all-objects --batch | cat -v')).not.toContain(PRIVATE);
  const fixture = 'cd "$(mktemp -d)"; git init -q; git commit -q --allow-empty -m x; git log --format="%an %ae %D"';
  expect(await run(fixture)).toBe('A "B" \\C a@example.com HEAD -> trunk');
});

describe('what lies outside the project', () => {
  test("a linked node_modules is copied, with the project's own packages leading into the copy", async () => {
    const user = newUser();
    const main = makeProject({ '.gitignore': 'node_modules/\n', 'own/index.js': 'exports.n = 1' });
    sh(main, 'mkdir -p node_modules/dep; echo > node_modules/dep/index.js; ln -s ../own node_modules/own');
    sh(main, `git worktree add -q ../linked; ln -s ${main}/node_modules ../linked/`);
    const { run, said, name } = await user.start(join(main, '../linked'));
    expect(said).toBe('');
    await run('echo "exports.n = 2" > own/index.js; echo "throw 1" > node_modules/dep/index.js');
    const command = `node -e 'require("dep"); process.exit(require("own").n - 2)'`;
    await user.json('call', name, 'finish', JSON.stringify({ summary: 'Done', verification: { command } }));
    expect(await user.json('stop', name)).toMatchObject({ checks: [{ passed: true }], files: ['own/index.js'] });
    expect(sh(main, `cat node_modules/dep/index.js; git ls-tree --name-only sandporch/${name}`)).toBe(
      '\n.gitignore\nown',
    );
  });

  test('anything else is named with a fix that works, and never brought in unasked', async () => {
    const user = newUser();
    const dir = makeProject({
      '.gitignore': 'node_modules\nbuilt\n.venv\n',
      'Cargo.toml': '[dependencies]\nsibling = { path = "../crate" }\n# old = { path = "../unused" }\n',
      'go.mod': 'module app\r\nreplace example.com/lib => ../module\r\n',
    });
    const outside = ['crate', 'module', 'package', 'editable', 'keys'].map((name) => join(dir, '..', name));
    for (const folder of [...outside, join(dir, '../unused'), join(dir, 'built')])
      writeFiles(folder, { file: PRIVATE });
    writeFiles(dir, { '.venv/pyvenv.cfg': '', '.venv/lib/python3/site-packages/lib.pth': `${outside[3]}\n` });
    sh(
      dir,
      `mkdir -p node_modules/@a sub; ln -s ../../../package node_modules/@a/b; ln -s ../../keys sub/node_modules
      ln -s built latest; ln -s /usr/bin/env system; ln -s nowhere broken; git add -A; git add -f sub; git commit -qm links`,
    );
    const look = `cat ${outside.map((folder) => `${folder}/file`).join(' ')} latest/file 2>/dev/null | wc -c`;
    const first = await user.start(dir);
    expect(await first.run(look)).toBe('0');

    const advice = [...first.said.matchAll(/add "(readOnly|include)": \["(.+)"\]/g)];
    const named = (key: string) => advice.flatMap(([, setting, path]) => (setting === key ? [path] : []));
    expect([named('readOnly').sort(), named('include')]).toEqual([outside.sort(), ['/built']]);
    writeFiles(dir, { '.sandporch.jsonc': JSON.stringify({ readOnly: named('readOnly'), include: named('include') }) });
    await user.cli(['approve', '--yes'], { cwd: dir });
    const second = await user.start(dir);
    expect([second.said, await second.run(look)]).toEqual(['', `${6 * PRIVATE.length}`]);
  });

  test('a project cannot pass another folder off as a package store', async () => {
    const user = newUser();
    writeFiles(user.home, {
      'notes/a/b/b-1.jar': PRIVATE,
      'notes/a/b/1/b-1.jar': PRIVATE,
      'notes/c/Cargo.toml': PRIVATE,
    });
    const dir = makeProject({
      '.mvn/maven.config': `-Dmaven.repo.local=${user.home}/notes`,
      'pom.xml':
        '<project><dependencies><dependency><groupId>a</groupId><artifactId>b</artifactId></dependency></dependencies></project>',
      '.cargo/config.toml': `[source.own]\ndirectory = "${user.home}/notes"\n`,
      'Cargo.toml': '[dependencies]\nc = "1"\n',
    });
    expect(await (await user.start(dir)).run(FIND_PRIVATE)).toBe('');
  });

  test("Python's: a linked environment is a copy that can be written, and a committed link brings nothing", async () => {
    const user = newUser();
    const dir = makeProject({ '.gitignore': '.venv/\n' });
    await user.onHost(
      dir,
      `for name in own ${PRIVATE}; do /usr/bin/python3 -m venv --without-pip ~/envs/$name; done
       echo 'N = 1' > $(echo ~/envs/own/lib/*/site-packages)/dep.py; echo ${PRIVATE} > ~/envs/own/pip.conf
       ln -s ~/envs/${PRIVATE} other; git add other; git commit -qm link; ln -s ~/envs/own .venv`,
    );
    const { run } = await user.start(dir);
    expect(
      await run(
        `.venv/bin/python -c 'import dep; print(dep.N)'; ls ~/envs; rm .venv/lib/*/site-packages/dep.py; test ! -e .venv/pip.conf`,
      ),
    ).toBe('1\nown');
    expect(await user.onHost(dir, 'cat .venv/lib/*/site-packages/dep.py')).toBe('N = 1');
  });

  test("Python's: an environment in the project comes without pip's settings", async () => {
    const user = newUser();
    const dir = makeProject({ '.gitignore': '.venv/\n' });
    await user.onHost(dir, `/usr/bin/python3 -m venv --without-pip .venv; echo ${PRIVATE} > .venv/pip.conf`);
    const { run } = await user.start(dir);
    expect(await run('ls .venv/*.c*')).toBe('.venv/pyvenv.cfg');
  });

  test("Python's: of pip's own folder, what the project imports and what that needs", async () => {
    const user = newUser();
    const dir = makeProject({ 'test.py': 'import os, top as t\nprint(t.N)\n' });
    const packages = await user.onHost(dir, '/usr/bin/python3 -m site --user-site');
    const installed = [
      ['Top_Level', 'top', 'from inner import N', 'Inner.Part (>=1)'],
      ['inner_part', 'inner', 'N = 1'],
      ['secret', PRIVATE, ''],
    ];
    for (const [name, module, source, needs] of installed) {
      const info = `${name}-1.0.dist-info`;
      writeFiles(packages, {
        [`${module}/__init__.py`]: source!,
        [`${info}/METADATA`]: `Name: ${name}\n${needs ? `Requires-Dist: ${needs}\n` : ''}`,
        [`${info}/RECORD`]: `${module}/__init__.py,sha256=x,1\r\n${info}/METADATA,,\r\n../../../bin/tool,,\r\n`,
      });
    }
    expect(await (await user.start(dir)).run(`/usr/bin/python3 test.py; find ~ -name '${PRIVATE}'`)).toBe('1');
  });
});

test('ignored lockfiles are copied, unless they hold a password, and stay off the branch', async () => {
  const user = newUser();
  const dir = makeProject({ '.gitignore': '*.lock\n', 'web/a.txt': '' });
  writeFiles(dir, {
    'Cargo.lock': '',
    'web/yarn.lock': `resolved "https://me:${PRIVATE}@example.com/a.tgz"`,
    'other.lock': '',
  });
  const { run, name, said } = await user.start(dir);
  expect(said).toMatch(/web\/yarn.lock .*password.*"include"/);
  expect(await run('find . -name "*.lock"; echo more >> Cargo.lock')).toBe('./Cargo.lock');
  expect(await user.json('stop', name)).toMatchObject({ files: [], commits: [] });
});

test.each([{ setup: 'echo why; exit 7' }, { services: [{ command: 'echo why; exit 7', ready: 'false' }] }])(
  'a start whose %j fails is no success, and leaves the session open',
  async (settings) => {
    const user = newUser();
    const dir = makeProject({ '.sandporch.jsonc': JSON.stringify(settings) });
    await user.cli(['approve', '--yes'], { cwd: dir });
    const { exitCode, stdout, said, run, name } = await user.start(dir);
    expect({ exitCode, stdout }).toEqual({ exitCode: 2, stdout: '' });
    expect(said).toMatch(/^why$[^]*is open, but not set up.*exit code 7/m);
    expect(await run('echo works')).toBe('works');
    await user.cli(['stop', name]);
    expect((await user.json('resume', name)).error).toMatchObject({
      code: 'setup',
      message: expect.stringContaining('why'),
    });
  },
);

describe('a project that was moved', () => {
  async function worked(dir: string) {
    const user = newUser();
    const session = await user.start(dir);
    await session.run('echo new > a.txt');
    return { user, ...session };
  }
  const textIn = (dir: string) => readFileSync(join(dir, 'a.txt'), 'utf8');

  test('while its session is open is followed, with the work', async () => {
    const dir = makeProject({ 'sub/a.txt': 'old\n' });
    const { user, name, run } = await worked(join(dir, 'sub'));
    sh('/', `mv ${dir} ${dir}-renamed`);
    expect(await run('pwd; cat a.txt; git log --format=%s | tail -1')).toBe(`${dir}-renamed/sub\nnew\nfirst`);
    expect(await user.json('stop', name)).toMatchObject({ files: ['sub/a.txt'], warnings: [] });
    expect(await user.json('apply', name)).toMatchObject({ files: ['sub/a.txt'] });
    expect(textIn(`${dir}-renamed/sub`)).toBe('new\n');
  });

  test('to another disk is found from inside, and another repository is not taken for it', async () => {
    const dir = makeProject();
    const { user, name } = await worked(dir);
    await user.cli(['stop', name]);
    const [moved, other] = [join(tempDir(), 'moved'), makeProject({ 'a.txt': 'other\n' })];
    sh('/', `cp -a ${dir} ${moved}; rm -rf ${dir}`);
    expect((await user.cli(['apply', name], { cwd: other })).stderr).toContain('sandporch relocate');
    expect((await user.cli(['relocate', name], { cwd: other })).stderr).toContain("is not this session's project");
    expect((await user.cli(['apply', name], { cwd: moved })).exitCode).toBe(0);
    expect([textIn(moved), textIn(other)]).toEqual(['new\n', 'other\n']);
  });

  test("that is in no repository goes by the user's word", async () => {
    const [dir, moved] = [join(tempDir(), 'plain'), join(tempDir(), 'moved')];
    writeFiles(dir, { 'a.txt': 'old\n' });
    const { user, name } = await worked(dir);
    await user.cli(['stop', name]);
    sh('/', `cp -a ${dir} ${moved}; rm -rf ${dir}`);
    expect((await user.cli(['apply', name], { cwd: moved })).stderr).toContain('sandporch relocate');
    expect(await user.json('relocate', name, '--dir', moved)).toMatchObject({ root: moved });
    await user.cli(['companion', 'stop']);
    await user.cli(['apply', name]);
    expect(textIn(moved)).toBe('new\n');
  });
});
