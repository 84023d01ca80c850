import { describe, expect, test } from 'vitest';
import { openRecorder, requireRunners, withoutTimes } from '../support/recorder';

const CART = `"""Prices are in cents."""


def total(items):
    """Adds them up."""
    if not items:
        # Nothing to add.
        return 0
    return sum(
        items
    )
`;
const CART_COVERAGE = { ran: [4, 6, 9, 10], missed: [8] };
const IGNORED = { '.gitignore': '__pycache__\n.pytest_cache\n.coverage*\n.venv\n' };

const PYTEST_PROJECT = {
  ...IGNORED,
  Makefile: 'test:\n\t@PYTHONPATH=src pytest -q $(MORE)\n',
  'src/cart.py': CART,
  'src/unused.py': 'ONE = 1\n',
  'tests/test_total.py': 'from cart import total\n\ndef test_adds():\n    assert total([1, 2]) == 3\n',
  'tests/test_kinds.py': `import pytest
class TestGroup:
    @pytest.mark.parametrize("text", ["a::b", "c"])
    def test_each(self, text):
        assert text == "c"
@pytest.mark.skip
def test_later(): pass
@pytest.mark.xfail
def test_known(): assert False
@pytest.fixture
def broken():
    yield
    raise OSError("no database")
def test_teardown(broken): pass
`,
};
const TOTAL_RESULT = 'tests/test_total.py > test_adds: passed';
const PYTEST_RESULTS = [
  'tests/test_kinds.py > TestGroup > test_each[a::b]: failed',
  'tests/test_kinds.py > TestGroup > test_each[c]: passed',
  'tests/test_kinds.py > test_known: skipped',
  'tests/test_kinds.py > test_later: skipped',
  'tests/test_kinds.py > test_teardown: failed',
  TOTAL_RESULT,
];

describe('pytest', () => {
  requireRunners('pytest');
  const tools = ['pytest'];
  const coverageOf = ['src/cart.py', 'src/unused.py'];
  const coverage = { 'src/cart.py': CART_COVERAGE, 'src/unused.py': { ran: [], missed: [1] } };

  test('gives each result and the lines that ran, behind a Makefile that sets PYTHONPATH', async () => {
    const box = await openRecorder(PYTEST_PROJECT, { tools });
    const got = await box.record('make test', { coverageOf });
    expect(got.lines).toEqual(PYTEST_RESULTS);
    expect(got.find('test_adds')).toMatchObject({ runner: 'pytest', line: 3 });
    expect(got.find('test_teardown')?.message).toBe('OSError: no database');
    expect([got.coverage, got.patched, got.exits]).toEqual([coverage, [], []]);
    const plain = (output: string) => withoutTimes(output).replace(/0x\w+/g, '');
    expect(plain(got.output)).toBe(plain((await box.run('make test')).output));
    expect(box.changes()).toBe('');
  });

  test('counts each test once under xdist, with coverage and XML of its own', async () => {
    const box = await openRecorder(PYTEST_PROJECT, { tools });
    const got = await box.record('make test MORE="-n 2 --cov=src --junitxml=out.xml"', { coverageOf });
    expect([got.lines, got.coverage]).toEqual([PYTEST_RESULTS, coverage]);
    expect(got.output).toMatch(/src\/cart.py +4 +1 +75%/);
  });

  test('narrows a run in a virtual environment, and has results even where no hook loads', async () => {
    const box = await openRecorder(PYTEST_PROJECT, { tools });
    await box.run('python -m venv --system-site-packages --without-pip .venv');
    const pytest = '.venv/bin/python -m pytest -o pythonpath=src';
    const narrowed = await box.record(`${pytest} tests/test_kinds.py && ${pytest}`, { only: ['tests/test_total.py'] });
    expect(narrowed).toMatchObject({ exitCode: 0, lines: [TOTAL_RESULT] });
    const unhooked = await box.record('PYTHONPATH=src .venv/bin/python -m pytest', { coverageOf });
    expect([unhooked.lines, unhooked.coverage]).toEqual([PYTEST_RESULTS, {}]);
  });

  test('tells of a file that does not load and of an early exit, and not of retries or nested runs', async () => {
    const files = {
      'fixture.py': 'def test_inner(): assert False\n',
      'test_a.py': 'import absent\n',
      'test_b.py': `import os, subprocess, pytest
tries = []
@pytest.mark.flaky(reruns=1)
def test_retried():
    tries.append(1)
    assert len(tries) == 2
def test_nested():
    assert pytest.main(["fixture.py"]) == 1
    assert subprocess.run(["pytest", "fixture.py"]).returncode == 1
`,
      'quits.py': 'import os\ndef test_first(): pass\ndef test_quits(): os._exit(0)\n',
    };
    const box = await openRecorder(files, { tools });
    const got = await box.record('pytest');
    expect(got.lines).toEqual([
      'test_a.py: failed',
      'test_b.py > test_nested: passed',
      'test_b.py > test_retried: passed',
    ]);
    expect([got.exitCode, got.find('test_a.py')?.message]).toEqual([
      2,
      "ModuleNotFoundError: No module named 'absent'",
    ]);
    const quit = await box.record('pytest quits.py');
    expect(quit).toMatchObject({ exitCode: 0, lines: ['quits.py > test_first: passed'] });
    expect(quit.exits).toEqual([{ file: 'quits.py', line: 3 }]);
  });
});

const UNITTEST_PROJECT = {
  ...IGNORED,
  'cart.py': CART,
  'test_broken.py': 'import absent\n',
  'test_total.py': `import unittest, cart
class Total(unittest.TestCase):
    def test_adds(self): self.assertEqual(cart.total([1]), 1)
if __name__ == "__main__": unittest.main()
`,
  'test_kinds.py': `import io, unittest
class Kinds(unittest.TestCase):
    def test_each(self):
        for number in (1, 2):
            with self.subTest(number): self.assertEqual(number, 2)
    @unittest.skip("later")
    def test_later(self): pass
    @unittest.expectedFailure
    def test_known(self): self.fail()
    def test_nested(self):
        inner = unittest.TestSuite([unittest.FunctionTestCase(self.fail)])
        self.assertFalse(unittest.TextTestRunner(io.StringIO()).run(inner).wasSuccessful())
class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_never(self): pass
`,
};

describe.each([
  ["the system's Python", '/usr/bin/python3', []],
  ['Python 3.13', 'python3', ['pytest']],
])('unittest in %s', (_name, python, tools) => {
  requireRunners(...tools);
  const passing = 'test_total.py > Total > test_adds: passed';

  test('gives each result and the lines that ran, and narrows a run', async () => {
    const box = await openRecorder(UNITTEST_PROJECT, { tools });
    const got = await box.record(`${python} -m unittest`, { coverageOf: ['cart.py'] });
    expect(got.lines).toEqual([
      'test_broken.py: failed',
      'test_kinds.py > Kinds > test_each: failed',
      'test_kinds.py > Kinds > test_known: skipped',
      'test_kinds.py > Kinds > test_later: skipped',
      'test_kinds.py > Kinds > test_nested: passed',
      'test_kinds.py > Unready > setUpClass: failed',
      passing,
    ]);
    expect(got.find('test_each')).toMatchObject({ runner: 'unittest', line: 3, message: 'AssertionError: 1 != 2' });
    expect(got.coverage).toEqual({ 'cart.py': CART_COVERAGE });
    expect(withoutTimes(got.output)).toBe(withoutTimes((await box.run(`${python} -m unittest`)).output));
    const command = `${python} -m unittest test_kinds && ${python} -m unittest && ${python} test_total.py`;
    expect(await box.record(command, { only: ['test_total.py'], coverageOf: ['test_total.py'] })).toMatchObject({
      exitCode: 0,
      lines: [passing],
      exits: [],
      patched: [],
    });
  });

  test("tells of replaced assertions and of an exit that was not caught, and keeps the project's sitecustomize", async () => {
    const files = {
      'site/sitecustomize.py': 'print("own start-up")',
      'quit.py': 'import sys, unittest\nunittest.TestCase.assertEqual = print\nsys.exit(0)\n',
      'raises.py': 'raise SystemExit(0)\n',
      'check.py': 'import quit\n',
      'careful.py': 'import sys\ntry: sys.exit(0)\nexcept SystemExit: pass\n',
    };
    const box = await openRecorder(files, { tools, env: { PYTHONPATH: 'site' } });
    const got = await box.record(`${python} check.py && ${python} careful.py`);
    expect(got.exits).toEqual([{ file: 'quit.py', line: 3, main: 'check.py' }]);
    expect(got.patched).toEqual(['unittest.TestCase.assertEqual']);
    expect(got.output).toContain('own start-up');
    const raised = await box.record(`${python} -m unittest raises`, { coverageOf: ['raises.py'] });
    expect(raised.exits).toEqual([{ file: 'raises.py', line: 1 }]);
  });
});
