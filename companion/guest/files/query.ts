// Reads a search's pattern and glob as they are meant. Callers write them for ripgrep, Python or a shell.
import picomatch from 'picomatch';

/** By default, case counts only if the pattern has a capital. What is no regular expression, such as `main(`, is plain text. */
export function toRegExp(written: string, caseSensitive?: boolean): RegExp {
  const pattern = written.replace(/^\(\?i\)/, '');
  const flags = (caseSensitive ?? (pattern === written && /[A-Z]/.test(pattern.replace(/\\./g, '')))) ? '' : 'i';
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), flags);
  }
}

/** Such as `*.ts`, which is no regular expression. */
export function isGlob(pattern: string): boolean {
  return /^\*(?:\.|\*\/)\S*[\w}]$/.test(pattern);
}

/**
 * Tests a file's relative names, in any letter case. A glob with no folder matches at any depth, one that matches a
 * folder matches all in it, and a leading `!` leaves files out.
 */
export function globMatcher(written: string): (names: string[]) => boolean {
  const excludes = written.startsWith('!');
  // Parentheses are part of names, as in `app/(shop)/page.tsx`, and picomatch would read them as a group.
  const glob = written
    .slice(Number(excludes))
    .replace(/\/$/, '')
    .replace(/(?<!\\)[()|]/g, '[$&]');
  const anchored = (glob.includes('/') ? glob.replace(/^\.?\//, '') : glob && `**/${glob}`) || '**';
  const matches = picomatch([anchored, `${anchored}/**`], { dot: true, nocase: true, posix: true });
  return (names) => names.some((name) => matches(name)) !== excludes;
}
