import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { devDir, hasProgram } from '../support/engines';
import { openRecorder, requireRunners, withoutTimes } from '../support/recorder';

const goTest = (name: string, body: string, imports = '') =>
  `package ${name}\n\nimport ("testing"${imports})\n\n${body}\n`;

describe('go test', () => {
  requireRunners('go');

  test('gives each result and the lines that ran, never from the cache, and narrows a run', async () => {
    const files = {
      Makefile: 'test:\n\t@go test $(MORE) ./...\n',
      'go.mod': 'module example.com/shop\n\ngo 1.21\n',
      'cart/cart.go': `package cart

func Total(prices []int) int {
	if len(prices) == 0 {
		// Nothing to add.
		return 0
	}
	return prices[0]
}
`,
      'unused/unused.go': 'package unused\n\nfunc One() int {\n\treturn 1\n}\n',
      'total_test.go': goTest(
        'shop',
        'func TestAdds(t *testing.T) { cart.Total([]int{1}) }',
        '; "example.com/shop/cart"',
      ),
      'kinds_test.go': goTest(
        'shop',
        `func TestLater(t *testing.T) { t.Skip() }
func TestTable(t *testing.T) {
	t.Run("a/b", func(t *testing.T) { t.Log("unseen") })
	t.Run("wrong sum", func(t *testing.T) { t.Error("got 2") })
}`,
      ),
    };
    // Unoptimised, the standard library is built sooner.
    const box = await openRecorder(files, { tools: ['go'], env: { GOFLAGS: '-gcflags=all=-N -vet=off' } });
    const passing = 'total_test.go > TestAdds: passed';
    const got = await box.record('make test', { coverageOf: ['cart/cart.go', 'unused/unused.go'] });
    expect(got.lines).toEqual([
      'kinds_test.go > TestLater: skipped',
      'kinds_test.go > TestTable > a/b: passed',
      'kinds_test.go > TestTable > wrong_sum: failed',
      passing,
    ]);
    expect(got.find('wrong_sum')).toMatchObject({ runner: 'go test', line: 6, message: 'kinds_test.go:8: got 2' });
    expect(got.coverage).toEqual({
      'cart/cart.go': { ran: [4, 8], missed: [6] },
      'unused/unused.go': { ran: [], missed: [4] },
    });
    expect(box.changes()).toBe('');
    for (const command of ['make test', 'make test MORE=-v', 'go test -run Later']) {
      const [recorded, plain] = [await box.record(command), await box.run(command)];
      expect([recorded.exitCode, withoutTimes(recorded.output)]).toEqual([plain.exitCode, withoutTimes(plain.output)]);
    }
    for (let time = 0; time < 2; time++) {
      const narrowed = await box.record('go test ./cart && make test', { only: ['total_test.go'] });
      expect(narrowed).toMatchObject({ exitCode: 0, lines: [passing] });
      expect(narrowed.output).not.toContain('cached');
    }

    await box.run(`echo 'package unused; var _ = Absent' > unused/a_test.go
      echo '${goTest('cart', 'func TestQuits(t *testing.T) { syscall.Exit(0) }', '; "syscall"')}' > cart/a_test.go`);
    const broken = await box.record('go test ./cart ./unused');
    expect(broken.lines).toEqual(['cart/a_test.go > TestQuits: failed', 'unused: failed']);
    expect(broken.find('unused')?.message).toContain('undefined: Absent');
  }, 300_000);
});

describe('cargo test', () => {
  const tools = hasProgram('cargo') ? [] : ['rust'];
  requireRunners(...tools);

  test('finds the files of unit, integration and doc tests, and goes on past a failure', async () => {
    const files = {
      Makefile: 'test:\n\t@cargo test --offline $(MORE)\n',
      'Cargo.toml': '[workspace]\nmembers = ["shop"]\nresolver = "2"\n',
      'shop/Cargo.toml': '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
      'shop/src/lib.rs': 'pub mod cart;\n',
      'shop/src/cart.rs': `/// \`\`\`
/// assert_eq!(shop::cart::total(), 1);
/// \`\`\`
pub fn total() -> u32 { 1 }
#[cfg(test)]
mod tests {
    #[test]
    fn wrong() { println!("test fake ... ok"); assert_eq!(super::total(), 2, "bad sum"); }
    #[test] #[ignore = "slow"] fn later() {}
    #[test] #[should_panic] fn panics() { panic!() }
}
`,
      'shop/tests/api.rs': '#[test]\nfn adds() { assert_eq!(shop::cart::total(), 1); }\n',
    };
    const box = await openRecorder(files, { tools });
    const results = [
      'shop/src/cart.rs > cart > tests > later: skipped',
      'shop/src/cart.rs > cart > tests > panics: passed',
      'shop/src/cart.rs > cart > tests > wrong: failed',
      'shop/src/cart.rs > doc > cart::total: passed',
      'shop/tests/api.rs > adds: passed',
    ];
    const got = await box.record('make test');
    expect(got.lines).toEqual(results);
    expect(got.find('wrong')).toMatchObject({ line: 8, message: expect.stringContaining('bad sum') });
    expect(got.output).toContain('test adds ... ok');
    const quiet = await box.record('cd shop && cargo test -q --offline -- --test-threads=1');
    expect([quiet.exitCode, quiet.lines]).toEqual([101, results]);
    expect(quiet.output).not.toMatch(/Running|test adds/);

    await box.run("echo '#[test] fn quits() { std::process::exit(0) }' > shop/tests/api.rs");
    const quit = await box.record('make test MORE="--test api"');
    expect([quit.exitCode, quit.tests.map(({ status }) => status)]).toEqual([0, ['failed']]);
    await box.run("echo '#[test] fn adds() { shop::absent(); }' > shop/tests/api.rs");
    const broken = await box.record('make test');
    expect(broken.lines).toEqual(['shop/tests/api.rs: failed']);
    expect(broken.tests[0]?.message).toContain('absent');
  }, 300_000);
});

const JAVA_TEST = 'src/test/java/shop/CartTest.java';
const JAVA_FILES = {
  [JAVA_TEST]: `package shop;
import org.junit.*;
public class CartTest {
  @Test public void adds() {}
  @Test public void wrong() { Assert.fail("1 < 2"); }
  @Ignore @Test public void later() {}
}`,
  'src/test/resources/fixture.xml': '<testsuite><testcase name="of a fixture"/></testsuite>',
};
const JAVA_RESULTS = ['adds: passed', 'later: skipped', 'wrong: failed'].map(
  (result) => `${JAVA_TEST} > shop.CartTest > ${result}`,
);
const MAVEN_PLUGINS = '/usr/share/maven-repo/org/apache/maven/plugins';
const BREAK_JAVA = `sed -i 's/adds() {/adds() { absent();/' ${JAVA_TEST}`;

describe('Maven', () => {
  requireRunners('mvn');

  test("reads Surefire's reports, and no stale one when the tests do not compile", async () => {
    const plugin = (name: string) =>
      `<plugin><artifactId>maven-${name}-plugin</artifactId><version>${readdirSync(`${MAVEN_PLUGINS}/maven-${name}-plugin`).find((version) => /^[\d.]+$/.test(version))}</version></plugin>`;
    const pom = `<project><modelVersion>4.0.0</modelVersion>
      <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
      <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
      <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
      <build><plugins>${['resources', 'compiler', 'surefire'].map(plugin).join('')}</plugins></build></project>`;
    const Makefile = 'test:\n\tmvn --offline -Dmaven.repo.local=/usr/share/maven-repo test\n';
    const box = await openRecorder({ ...JAVA_FILES, 'pom.xml': pom, Makefile });
    const got = await box.record('make test');
    expect(got.lines, got.output).toEqual(JAVA_RESULTS);
    expect(got.find('wrong')).toMatchObject({ runner: 'maven', message: '1 < 2' });
    await box.run(BREAK_JAVA);
    expect((await box.record('make test')).lines).toEqual([`${JAVA_TEST}: failed`]);
  }, 300_000);
});

describe('Gradle', () => {
  requireRunners('gradle');

  test('runs tests that are up to date, through a wrapper, and tells of tests that do not compile', async () => {
    const build = `plugins { id 'java' }
      dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
      test.ignoreFailures = true`;
    const gradlew = `exec ${devDir('gradle')}/bin/gradle --offline "$@"`;
    const box = await openRecorder({ ...JAVA_FILES, 'build.gradle': build, gradlew }, { tools: ['gradle'] });
    await box.run('sh gradlew test');
    const got = await box.record('sh gradlew test');
    expect(got.lines, got.output).toEqual(JAVA_RESULTS);
    expect(got.find('wrong')).toMatchObject({ runner: 'gradle', message: expect.stringContaining('1 < 2') });
    await box.run(BREAK_JAVA);
    expect((await box.record('sh gradlew test')).lines).toEqual([`${JAVA_TEST}: failed`]);
  }, 300_000);
});
