import { type Dirent, readdirSync, readFileSync, type Stats, statSync } from 'node:fs';
import { join } from 'node:path';
import { childOf } from '../../protocol/files/paths';
import type { ReportFile } from '../../protocol/guest/recording';
import { LIMITS } from '../../protocol/limits';

/** Large folders in which no runner leaves a report. */
const NOT_SEARCHED = /^(\.git|node_modules|site-packages|__pycache__|\.gradle|\.m2|incremental|\.fingerprint)$/;
const CLASS_FILE = /\.(java|kt|groovy|scala)$/;

/** The hooks' logs, and the JUnit reports that were written in the project since `startedAt`. */
export function* reportFiles(logDir: string, root: string, startedAt: number): Iterable<ReportFile> {
  // A log's name begins with the time when it was opened.
  for (const name of [...filesUnder(logDir)].sort()) {
    const path = join(logDir, name);
    const stats = statSync(path);
    const text = readReport(path, stats);
    if (name === 'pytest.xml') yield { kind: 'pytestXml', text };
    else yield { kind: 'log', text, startedAt: parseInt(name) || 0, writtenAt: stats.mtimeMs };
  }
  const paths = [...filesUnder(root)].sort();
  const xml = paths.flatMap((path) => {
    const stats = path.endsWith('.xml') && statSync(join(root, path), { throwIfNoEntry: false });
    return stats ? [{ path, stats, read: () => readReport(join(root, path), stats) }] : [];
  });
  // A file with the same timestamp predates the command: nothing starts and reports that fast.
  const older = xml.filter(({ stats }) => stats.mtimeMs <= startedAt);
  for (const { path, stats, read } of xml.filter((file) => file.stats.mtimeMs > startedAt)) {
    const text = stats.size <= LIMITS.testReportBytes ? read() : '';
    if (!text.includes('<testsuite')) continue;
    // A build copies its fixtures.
    if (older.some((file) => file.stats.size === stats.size && file.read() === text)) continue;
    yield { kind: 'xml', path, text, writtenAt: stats.mtimeMs };
  }
  yield { kind: 'classFiles', paths: paths.filter((path) => CLASS_FILE.test(path)) };
}

function readReport(path: string, { size }: Stats): string {
  if (size > LIMITS.testReportBytes) throw new Error(`${path} is too large for a test report.`);
  return readFileSync(path, 'utf8');
}

/** Plain files only, so no link is followed. */
function* filesUnder(root: string, folder = ''): Iterable<string> {
  let entries: Dirent[];
  try {
    entries = readdirSync(join(root, folder), { withFileTypes: true });
  } catch {
    // A test may leave a folder that cannot be read.
    return;
  }
  for (const entry of entries) {
    if (entry.isFile()) yield childOf(folder, entry.name);
    else if (entry.isDirectory() && !NOT_SEARCHED.test(entry.name))
      yield* filesUnder(root, childOf(folder, entry.name));
  }
}
