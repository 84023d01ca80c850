import { chmodSync, existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasProgram } from '../support/engines';
import { sh, TEST_ENV, writeFiles } from '../support/folders';
import { conformance, type Suite } from './conformance';
import { limitsEnforcedFor } from './conformance/rig';

const SYSTEM_PATH = '/usr/local/bin:/usr/bin:/bin';
const says = (words: string) => `#!/bin/sh\necho ${words}\n`;

/** Stand-ins laid out as each installer does it. */
function installToolchains(home: string) {
  const programs = {
    '.nvm/versions/node/v9/lib/node_modules/tool/cli.js': says('from-nvm'),
    '.pyenv/shims/snake': `#!/bin/sh\nexec ${home}/.pyenv/versions/3/bin/snake\n`,
    '.pyenv/versions/3/bin/snake': says('from-pyenv'),
    '.cargo/bin/crab': '#!/bin/sh\nexec "$HOME/.rustup/toolchains/stable/bin/crab"\n',
    '.rustup/toolchains/stable/bin/crab': says('from-rustup'),
    '.local/share/pipx/venvs/lint/bin/lint': says('from-pipx'),
    'builds/python-3.12/bin/python3.12': says('from-venv'),
    '.cache/ms-playwright/chromium-1/chrome': says('from-playwright'),
    '.cache/node/corepack/v1/pnpm/9/pnpm': says('from-corepack'),
  };
  writeFiles(home, programs);
  for (const path of Object.keys(programs)) chmodSync(join(home, path), 0o755);
  writeFiles(home, { '.pyenv/shims/unreadable': '' });
  chmodSync(join(home, '.pyenv/shims/unreadable'), 0);
  writeFiles(home, Object.fromEntries(CREDENTIALS.map((path) => [path, 'a-credential'])));
  link('../lib/node_modules/tool/cli.js', join(home, '.nvm/versions/node/v9/bin/tool'));
  link(join(home, '.local/share/pipx/venvs/lint/bin/lint'), join(home, '.local/bin/lint'));
  return ['.nvm/versions/node/v9/bin', '.pyenv/shims', '.cargo/bin', '.local/bin', '.ssh', ''].map((dir) =>
    join(home, dir),
  );
}

const CREDENTIALS = [
  '.npmrc',
  '.nvm/.npmrc',
  '.nvm/versions/node/v9/etc/npmrc',
  '.pyenv/versions/3/pip.conf',
  '.cargo/credentials.toml',
  '.local/share/keyrings/login',
];

function link(target: string, path: string) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

function ownTests(suite: Suite) {
  describe('toolchains under the home folder', () => {
    test('run', async () => {
      const script = 'tool; snake; crab; lint; ~/.cache/ms-playwright/*/chrome; ~/.cache/node/corepack/v1/pnpm/9/pnpm';
      expect((await suite.session.out(script)).split('\n')).toEqual(
        ['nvm', 'pyenv', 'rustup', 'pipx', 'playwright', 'corepack'].map((name) => `from-${name}`),
      );
    });

    test('are read-only and have no credentials, beside caches that can be written', async () => {
      const { out } = suite.session;
      expect(await out('grep -rs a-credential ~; touch ~/.cargo/registry ~/.cache/pip; echo end')).toBe('end');
      expect(await out('touch ~/.nvm/x ~/.cargo/bin/x ~/.pyenv/versions/x 2>&1 | grep -c Read-only')).toBe('3');
      await out('touch ~/.pyenv/shims/x "$PYTHONUSERBASE"');
      expect(existsSync(join(suite.rig.owner.env.HOME, '.pyenv/shims/x'))).toBe(false);
    });

    test("include a virtual environment's interpreter, but not whatever else a project links to", async () => {
      const { rig } = suite;
      const home = rig.owner.env.HOME;
      const dir = rig.project({ '.gitignore': '.venv\nvenv\n' });
      writeFiles(dir, {
        '.venv/pyvenv.cfg': `home = ${home}/builds/python-3.12/bin\n`,
        'venv/pyvenv.cfg': `home = ${home}/.ssh\n`,
      });
      mkdirSync(join(home, 'builds/python-3.12/lib/python3.12'), { recursive: true });
      writeFiles(home, { 'builds/python-3.12/lib/python3.12/os.py': '' });
      link(join(home, 'builds/python-3.12/bin/python3.12'), join(dir, '.venv/bin/python'));
      link(join(home, '.ssh/id_ed25519'), join(dir, 'venv/bin/python'));
      const session = await rig.start(rig.owner.give(dir));
      expect(await session.out('.venv/bin/python; ls ~/.ssh 2>/dev/null; true')).toBe('from-venv');
    });
  });

  test('there is a seccomp filter, no network device but the loopback, and no way to a new user namespace', async () => {
    const { out, exec } = suite.session;
    expect(await out('grep Seccomp: /proc/self/status; tail -n +3 /proc/net/dev | cut -d: -f1 | xargs')).toBe(
      'Seccomp:\t2\nlo',
    );
    expect((await exec('unshare --user true')).output).toContain('not permitted');
  });

  test("a named folder is shown read-only, less Sandporch's state inside it", async () => {
    const { rig } = suite;
    const { dir } = rig.owner;
    writeFiles(dir, { 'shown.txt': 'shown' });
    const session = await rig.start(rig.project(), { readOnly: [dir] });
    expect(await session.out(`cat ${dir}/shown.txt; ls -A ${dir}/state; ! touch ${dir}/x 2>/dev/null`)).toBe('shown');
    await expect(rig.start(rig.project(), { readOnly: [join(dir, 'state')] })).rejects.toThrow(/own state/);
  });

  test('a sandbox that dies ends its session with the cause, and the work is saved', async () => {
    const { rig } = suite;
    const session = await rig.start(rig.project());
    await session.exec('echo saved >work.txt; kill -9 $(ps -o ppid= -p $PPID)').catch(() => undefined);
    await session.client.request('session.wait', { session: session.session, until: 'ended' });
    const report = await session.stop();
    expect(JSON.stringify(await session.events())).toContain('The sandbox died: it was killed');
    expect(rig.git(session.dir, `show ${report.branch}:work.txt`)).toBe('saved');
  });
}

for (const who of ['root', 'user'] as const) {
  conformance(
    `bubblewrap as ${who}`,
    {
      who,
      enforces: limitsEnforcedFor(who),
      missing: !hasProgram('bwrap') && 'bubblewrap not installed',
      async prepare({ env, dir }) {
        const PATH = [...installToolchains(env.HOME), who === 'root' ? TEST_ENV.PATH : SYSTEM_PATH].join(':');
        const moved = { NVM_DIR: '.nvm', PYENV_ROOT: '.pyenv', CARGO_HOME: '.cargo', RUSTUP_HOME: '.rustup' };
        const records = join(dir, 'state/cache/cgroups-v1');
        return {
          options: { sandbox: 'bubblewrap' },
          env: {
            PATH,
            ...Object.fromEntries(Object.entries(moved).map(([name, path]) => [name, join(env.HOME, path)])),
          },
          inventory: async () => (existsSync(records) ? sh(records, 'ls').split('\n').filter(Boolean) : []),
        };
      },
    },
    ownTests,
  );
}
