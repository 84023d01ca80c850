import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { devDir, hasProgram, requireEngine, requirePrograms } from '../support/engines';
import { makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { contentsOf, FIND_PRIVATE, newUser, PRIVATE, serveFolder } from './support';

requirePrograms('bwrap', 'tmux');
const binOf = (name: string) => join(devDir(name), 'bin');
const requireConda = (name: string) => requireEngine(!existsSync(join(binOf(name), name)) && `${name} not installed`);

describe('Cargo', () => {
  requireEngine(!hasProgram('cargo') && !existsSync(join(binOf('rust'), 'cargo')) && 'cargo not installed');
  const manifest = (name: string, dependencies = '', version = '1.0.0') =>
    `[package]\nname = "${name}"\nversion = "${version}"\nedition = "2021"\n[dependencies]\n${dependencies}\n`;

  /** A sparse registry, whose files also make a local one. */
  function makeRegistry() {
    const dir = tempDir();
    const crates = [
      ['top', '1.0.0', 'pub use Under_Score::*;', 'Under_Score'],
      ['Under_Score', '1.0.0', 'pub const N: u8 = 1;'],
      ['Under_Score', '2.0.0', 'pub const N: u8 = 2;'],
      [PRIVATE, '1.0.0', ''],
    ] as const;
    for (const [name, vers, source, needs] of crates) {
      const [folder, small] = [`${name}-${vers}`, name.toLowerCase()];
      writeFiles(join(dir, 'src', folder), {
        'Cargo.toml': manifest(name, needs && `${needs} = "1"`, vers),
        'src/lib.rs': source,
      });
      sh(dir, `tar -C src -czf ${folder}.crate ${folder}`);
      const cksum = createHash('sha256')
        .update(readFileSync(join(dir, `${folder}.crate`)))
        .digest('hex');
      const deps = needs
        ? [{ name: needs, req: '^1', features: [], optional: false, default_features: true, kind: 'normal' }]
        : [];
      const entry = `index/${small.length === 3 ? `3/${small[0]}` : `${small.slice(0, 2)}/${small.slice(2, 4)}`}/${small}`;
      sh(
        dir,
        `mkdir -p $(dirname ${entry}); echo '${JSON.stringify({ name, vers, deps, cksum, features: {} })}' >> ${entry}`,
      );
    }
    return dir;
  }

  async function userWithRegistry() {
    const user = newUser([binOf('rust')]);
    const dir = makeRegistry();
    const { url, close } = await serveFolder(dir);
    writeFiles(dir, { 'index/config.json': JSON.stringify({ dl: `${url}/{crate}-{version}.crate` }) });
    writeFiles(user.home, {
      '.cargo/credentials.toml': `[registry]\ntoken = "${PRIVATE}"\n`,
      '.cargo/config.toml': `[source.crates-io]\nreplace-with = "mirror"\n[registries.mirror]\nindex = "sparse+${url}/index/"\ntoken = "${PRIVATE}"\n[env]\nKEY = "${PRIVATE}"\n`,
    });
    await user.onHost(
      makeProject({ 'Cargo.toml': manifest('other', `${PRIVATE} = "1"`), 'src/lib.rs': '' }),
      'cargo fetch',
    );
    return { user, close };
  }
  const library = (dependencies: string, source = 'pub use top::N;') =>
    makeProject({
      'Cargo.toml': manifest('app', dependencies),
      'src/lib.rs': source,
      '.gitignore': 'target\nCargo.lock\n',
    });

  test("a library gets its crates, its git dependencies and its ignored lockfile, and nobody else's", async () => {
    const { user, close } = await userWithRegistry();
    const fromGit = makeProject({ 'Cargo.toml': manifest('cloned'), 'src/lib.rs': '' });
    const dir = library(`top = "1"\ncloned = { git = "file://${fromGit}" }`);
    await user.onHost(dir, 'cargo fetch');
    close();
    sh(dir, `rm -rf ${fromGit}`);
    const before = contentsOf(join(user.home, '.cargo'));
    const { run, said } = await user.start(dir);
    expect(said).toBe('');
    await run('cargo check --offline --locked');
    expect(await run(FIND_PRIVATE)).toBe('');
    await run('find ~/.cargo/registry ~/.cargo/git -type f -exec chmod u+w {} + -exec truncate -s 0 {} +');
    expect(contentsOf(join(user.home, '.cargo'))).toBe(before);

    // A check has a whole store of its own, which the agent's manifests add nothing to.
    await run(`echo '${PRIVATE} = "1"' >> Cargo.toml`);
    const command = `sed -i '/${PRIVATE}/d' Cargo.toml; test -z "$(find ~ -name '*${PRIVATE}*')" && cargo check --offline --locked`;
    await user.json('call', 's1', 'finish', JSON.stringify({ summary: 'Done', verification: { command } }));
    expect((await user.json('report', 's1')).checks).toMatchObject([{ passed: true }]);
  });

  test('`verify` gives the old code its own versions, and a project with no lockfile what Cargo would pick', async () => {
    const { user, close } = await userWithRegistry();
    const dir = library('Under_Score = "1"', 'pub use Under_Score::N;');
    await user.onHost(dir, 'echo target > .gitignore; cargo fetch; git add -A; git commit -qm lock');
    await user.onHost(
      dir,
      `git switch -qc work; sed -i 's/Score = "1"/Score = "2"/' Cargo.toml; cargo fetch; git commit -qam two`,
    );
    const unlocked = library('top = "1"');
    await user.onHost(unlocked, 'cargo fetch; rm Cargo.lock');
    close();
    const { checks } = await user.json('verify', '--dir', dir, '--check', 'cargo fetch --offline --locked');
    expect(checks).toMatchObject([{ passed: true, passedBefore: true }]);
    await (await user.start(unlocked)).run('cargo check --offline');
  });

  test('a registry whose index is a git repository works offline', async () => {
    const user = newUser([binOf('rust')]);
    const registry = makeRegistry();
    writeFiles(registry, { 'index/config.json': JSON.stringify({ dl: `file://${registry}/{crate}-{version}.crate` }) });
    sh(join(registry, 'index'), 'git init -q; git add -A; git commit -qm index');
    writeFiles(user.home, {
      '.cargo/config.toml': `[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "file://${registry}/index"\n`,
    });
    const dir = library('top = "1"');
    await user.onHost(dir, 'cargo fetch');
    await (await user.start(dir)).run('cargo check --offline');
  });

  test('a folder that stands in for the registry is brought in, and a crate that is nowhere is named', async () => {
    const user = newUser([binOf('rust')]);
    const source = `[source.crates-io]\nreplace-with = "disk"\n[source.disk]\nlocal-registry = "crates"\n`;
    writeFiles(user.home, { '.cargo/config.toml': source });
    sh(user.home, `cp -r ${makeRegistry()} crates`);
    const dir = library('top = "1"');
    await user.onHost(dir, 'cargo fetch');
    await (await user.start(dir)).run(`cargo check --offline; test -z "$(${FIND_PRIVATE})"`);
    expect((await user.start(library('absent = "1"'))).said).toMatch(
      /Cargo has not downloaded absent .* --allow crates/,
    );
  });
});

describe('Go', () => {
  requireConda('go');

  test("a module gets what its go.sum lists from wherever the store is kept, and nobody else's", async () => {
    const user = newUser([binOf('go')]);
    const proxy = tempDir();
    for (const [module, escaped] of [
      ['Upper', '!upper'],
      [PRIVATE, PRIVATE],
    ]) {
      const [source, at] = [`example.com/${module}@v1.0.0`, `example.com/${escaped}/@v/v1.0.0`];
      const mod = `module example.com/${module}\n`;
      writeFiles(proxy, {
        [`${source}/go.mod`]: mod,
        [`${source}/a.go`]: 'package dep\nconst N = 1\n',
        [`${at}.mod`]: mod,
        [`${at}.info`]: '{"Version":"v1.0.0"}',
      });
      sh(
        proxy,
        `python3 -c 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], "w"); [z.write(f) for f in sys.argv[2:]]' '${at}.zip' ${source}/*`,
      );
    }
    const project = (module: string) =>
      makeProject({
        'api/go.mod': `module app\ngo 1.21\nrequire example.com/${module} v1.0.0\n`,
        'api/a.go': `//go:build own\npackage app\nimport dep "example.com/${module}"\nconst N = dep.N\n`,
      });
    const store = join(user.home, 'elsewhere');
    await user.onHost(
      '/',
      `go env -w GOMODCACHE=${store} GOFLAGS='-tags=own -ldflags=-X=main.key=${PRIVATE}' GOSUMDB=off GOPROXY=file://${proxy}`,
    );
    const dir = project('Upper');
    for (const one of [dir, project(PRIVATE)]) await user.onHost(join(one, 'api'), 'go mod tidy');
    const before = contentsOf(store);
    const { run, said } = await user.start(dir);
    expect(said).toBe('');
    expect(await run(`cd api; go build; go mod verify; ${FIND_PRIVATE}`)).toBe('all modules verified');
    await run('go clean -modcache');
    expect(contentsOf(store)).toBe(before);
    await user.onHost('/', 'go clean -modcache');
    expect((await user.start(dir)).said).toMatch(/Go has not downloaded example.com\/Upper .*go mod download/);
  });
});

/** A repository with `lib`, which has a parent, gets its version from a BOM, and needs `inner` by a range. */
function makeMavenRepository() {
  const dir = tempDir();
  const needs = (name: string, version: string) =>
    `<dependencies><dependency><groupId>\${project.groupId}</groupId><artifactId>${name}</artifactId><version>${version}</version></dependency></dependencies>`;
  const artifacts = {
    parent: '<packaging>pom</packaging><properties><inner.version>[1,2)</inner.version></properties>',
    bom: `<packaging>pom</packaging><dependencyManagement>${needs('lib', '1.0')}</dependencyManagement>`,
    lib: `<parent><groupId>com.example</groupId><artifactId>parent</artifactId><version>1.0</version></parent>${needs('inner', '${inner.version}')}`,
    inner: '',
    [PRIVATE]: '',
  };
  writeFiles(dir, { 'classes/dep/Inner.java': 'package dep; public class Inner {}' });
  sh(dir, 'cd classes; javac dep/Inner.java; python3 -m zipfile -c ../any.jar dep');
  for (const [name, rest] of Object.entries(artifacts)) {
    const names = `<groupId>com.example</groupId><artifactId>${name}</artifactId>`;
    writeFiles(join(dir, 'com/example', name), {
      'maven-metadata.xml': `<metadata>${names}<versioning><versions><version>1.0</version></versions></versioning></metadata>`,
      [`1.0/${name}-1.0.pom`]: `<project><modelVersion>4.0.0</modelVersion>${names}<version>1.0</version>${rest}</project>`,
      [`1.0/${name}-1.0.jar`]: readFileSync(join(dir, 'any.jar')),
    });
  }
  return dir;
}

describe('Maven', () => {
  const DEBIAN = '/usr/share/maven-repo';
  const PLUGINS = ['resources', 'compiler', 'surefire'].map((name) => `maven-${name}-plugin`);
  requirePrograms('mvn', 'javac');
  requireEngine(
    !PLUGINS.every((name) => existsSync(`${DEBIAN}/org/apache/maven/plugins/${name}`)) &&
      "Debian's Maven plugins not installed",
  );

  test("a build that was filled through a mirror runs its tests offline, and sees nobody else's artifacts", async () => {
    const user = newUser();
    const served = makeMavenRepository();
    sh(served, `cp -rs ${DEBIAN}/. .`);
    const { url, close } = await serveFolder(served);
    const store = join(user.home, 'elsewhere');
    writeFiles(user.home, {
      '.m2/settings.xml': `<settings><localRepository>\${user.home}/elsewhere</localRepository>
        <mirrors><mirror><id>company</id><mirrorOf>*</mirrorOf><url>${url}</url></mirror></mirrors>
        <servers><server><id>company</id><username>me</username><password>${PRIVATE}</password></server></servers></settings>`,
    });
    const versionOf = (name: string) => sh(DEBIAN, `ls org/apache/maven/plugins/${name} | grep -v x | tail -1`);
    const plugins = PLUGINS.map(
      (name) => `<plugin><artifactId>${name}</artifactId><version>${versionOf(name)}</version></plugin>`,
    );
    const dependency = (group: string, name: string, rest = '') =>
      `<dependency><groupId>${group}</groupId><artifactId>${name}</artifactId>${rest}</dependency>`;
    const names = '<groupId>app</groupId><artifactId>top</artifactId><version>1</version>';
    const dir = makeProject({
      '.gitignore': 'target\n',
      'pom.xml': `\ufeff<project><modelVersion>4.0.0</modelVersion>${names}<packaging>pom</packaging><modules><module>core</module></modules>
        <properties><bom>1.0</bom><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
        <!-- ${dependency('com.example', PRIVATE, '<version>1.0</version>')} -->
        <dependencyManagement><dependencies>${dependency('com.example', 'bom', '<version>${bom}</version><type>pom</type><scope>import</scope>')}</dependencies></dependencyManagement>
        <build><pluginManagement><plugins>${plugins.join('')}</plugins></pluginManagement></build></project>`,
      'core/pom.xml': `<project><modelVersion>4.0.0</modelVersion><parent>${names}</parent><artifactId>core</artifactId>
        <dependencies>${dependency('com.example', 'lib')}${dependency('junit', 'junit', '<version>4.x</version><scope>test</scope>')}</dependencies></project>`,
      'core/src/test/java/ATest.java':
        'public class ATest { @org.junit.Test public void works() { new dep.Inner(); } }',
    });
    await user.onHost(dir, `MAVEN_OPTS=-Duser.home=$HOME mvn -B -q test >&2`);
    close();
    sh(served, `cp -r com/example/${PRIVATE} ${store}/com/example/`);
    sh(store, 'mv junit ../junit; ln -s ../junit .; cd com/example/inner/1.0; mv *.jar ../..; ln -s ../../*.jar .');
    const before = contentsOf(store);
    const { run, said } = await user.start(dir);
    expect(said).toBe('');
    expect(await run('mvn -B -o test')).toContain('Tests run: 1, Failures: 0');
    expect(await run(`${FIND_PRIVATE}; rm -r ~/.m2`)).toBe('');
    expect(contentsOf(store)).toBe(before);
  });
});

// These start slowly, and so run only under `npm run test:stores`.
describe.runIf(process.env.TEST_STORES)('Gradle', { timeout: 600_000 }, () => {
  requireConda('gradle');

  test("a build resolves offline from its catalogue, and sees nobody else's modules", async () => {
    const user = newUser([binOf('gradle')], { JAVA_HOME: join(devDir('gradle'), 'lib/jvm') });
    const { url, close } = await serveFolder(makeMavenRepository());
    const build = `configurations { libraries }
      repositories { maven { url = '${url}'; allowInsecureProtocol = true } }
      dependencies { libraries platform('com.example:bom:1.0'); libraries libs.lib; libraries providers.gradleProperty('more').orElse(libs.lib.map { it.module.toString() }) }
      tasks.register('show') { def found = configurations.libraries; doLast { println found.files*.name.sort() } }
      findProperty('repoPassword')`;
    const dir = makeProject({
      '.gitignore': '.gradle\nbuild\n',
      'settings.gradle': '',
      'build.gradle': `plugins { id 'java-base' }\n${build}`,
      'gradle/libs.versions.toml': '[libraries]\nlib = { group = "com.example", name = "lib" }\n',
    });
    writeFiles(user.home, { '.gradle/gradle.properties': `repoPassword=${PRIVATE}\n` });
    const gradle = 'gradle --no-daemon -q show';
    expect(await user.onHost(dir, `GRADLE_USER_HOME=~/.gradle ${gradle} -Pmore=com.example:${PRIVATE}:1.0`)).toContain(
      PRIVATE,
    );
    close();
    const { run, said } = await user.start(dir);
    expect(said).toMatch(/^The build names repoPassword from .*ORG_GRADLE_PROJECT_repoPassword[^\n]*$/);
    expect(await run(`${FIND_PRIVATE}; ${gradle} --offline --console=plain`)).toBe('[inner-1.0.jar, lib-1.0.jar]');
  });
});

describe.runIf(process.env.TEST_STORES)("Python's package managers", { timeout: 600_000 }, () => {
  const bin = binOf('python-managers');
  requireEngine(!existsSync(join(bin, 'poetry')) && 'poetry not installed');
  const PYPROJECT = `[project]\nname = "My_App"\nversion = "1"\nrequires-python = ">=3.9"\n[tool.hatch.envs.default]\nskip-install = true\n`;

  test.each([
    ['poetry', 'poetry env use python3'],
    ['pipenv', `pipenv --python ${bin}/python3`],
    ['pdm', `pdm config venv.in_project false; pdm venv create ${bin}/python3; pdm use -f --venv 3.11`],
    ['hatch', 'hatch env create'],
  ])("%s finds this project's environment, which can be written, and no other", async (manager, create) => {
    const user = newUser([bin], { PIP_NO_INDEX: '1', PDM_CHECK_UPDATE: 'false', XDG_CACHE_HOME: tempDir() });
    const [dir, other] = [1, 2].map(() => makeProject({ 'pyproject.toml': PYPROJECT, '.gitignore': '.pdm-python\n' }));
    const install = (name: string) =>
      `${manager} run python -c 'import site; open(site.getsitepackages()[0] + "/${name}.py", "w")'`;
    await user.onHost(dir!, `${create}; ${install('dep')}`);
    await user.onHost(other!, `${create}; ${install(PRIVATE)}`);
    const { run } = await user.start(dir!);
    await run(`export PDM_CHECK_UPDATE=false; ${install('added')}; ${manager} run python -c 'import dep, added'`);
    expect(await run(`find ~ ${user.env.XDG_CACHE_HOME} -name '${PRIVATE}*' 2>/dev/null || :`)).toBe('');
    await expect(user.onHost(dir!, `${manager} run python -c 'import added'`)).rejects.toThrow(/No module named/);
  });
});
