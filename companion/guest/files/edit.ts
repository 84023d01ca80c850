import { SandporchError } from '../../protocol/errors';
import type { GuestMethods } from '../../protocol/guest';
import { LIMITS } from '../../protocol/limits';
import type { Params, Result } from '../../protocol/link/methods';
import { decode, encode, type Encoding, encodingOf, fromUnits, toUnits } from './encoding';
import { hunksBetween } from './hunks';
import { nearestLines } from './nearest';
import { readWhole } from './open';
import type { Place } from './paths';
import { findMatches, lineAt, replaceMatches } from './replace';
import type { FileWriter } from './writer';

const LARGEST_FILE = LIMITS.editedFileMb * 1024 * 1024;

type Edit = Params<GuestMethods, 'file.edit'>['edits'][number];

/** It never yields between reading and writing, so edits that arrive together cannot undo one another. */
export function editFile(place: Place, edits: Edit[], writer: FileWriter): Result<GuestMethods, 'file.edit'> {
  const before = readWhole(place, LARGEST_FILE);
  if (!before) throw tooLarge(`${place.name} is over ${LIMITS.editedFileMb} MB`);
  const encoding = encodingOf(before, before.length);
  let content = toUnits(before, encoding);
  let [replacements, line] = [0, Infinity];
  for (const [index, edit] of edits.entries()) {
    try {
      const done = applyEdit(place, content, encoding, edit);
      content = done.content;
      replacements += done.replacements;
      line = Math.min(line, done.line);
    } catch (error) {
      if (edits.length === 1 || !(error instanceof SandporchError)) throw error;
      throw new SandporchError(
        error.code,
        `Nothing was changed, because edit ${index + 1} of ${edits.length} failed. ${error.message}`,
      );
    }
  }
  const after = fromUnits(content, encoding);
  writer.replace(place, after);
  return { path: place.path, replacements, line, diff: hunksBetween(before, after) };
}

function applyEdit(
  place: Place,
  content: string,
  encoding: Encoding,
  edit: Edit,
): { content: string; replacements: number; line: number } {
  if (edit.old === '') {
    throw new SandporchError('refused', 'old is empty. Give the text to replace, or use write_file or append_file.');
  }
  const old = toUnits(encode(edit.old, encoding), encoding);
  const replacement = toUnits(encode(edit.new, encoding), encoding);

  const matches = findMatches(content, old, LIMITS.replacements + 1);
  const { spans } = matches;
  if (!spans[0])
    throw noMatch(place, edit.old, encoding === 'binary' ? '' : decode(fromUnits(content, encoding), encoding));
  if (matches.ambiguous && !edit.replaceAll) {
    const lines = new Set(spans.slice(0, 5).map(({ start }) => lineAt(content, start)));
    const times = spans.length > LIMITS.replacements ? 'very many' : Math.max(2, spans.length);
    throw new SandporchError(
      'refused',
      `That text is in ${place.name} ${times} times (line ${[...lines].join(', ')}${spans.length > 5 ? ', …' : ''}). ` +
        'Include more of the lines around it, or pass replace_all.',
    );
  }
  if (spans.length > LIMITS.replacements) throw tooLarge(`That is over ${LIMITS.replacements} replacements`);
  if (content.length + spans.length * (replacement.length - old.length) > 2 * LARGEST_FILE)
    throw tooLarge(`That would add over ${LIMITS.editedFileMb} MB`);

  return {
    content: replaceMatches(content, matches, replacement),
    replacements: spans.length,
    line: lineAt(content, spans[0].start),
  };
}

function tooLarge(cause: string): SandporchError {
  return new SandporchError('too-large', `${cause}, too much for edit_file. Use a command such as sed.`);
}

function noMatch({ name }: Place, old: string, text: string): SandporchError {
  if (
    old
      .trimEnd()
      .split('\n')
      .every((line) => /^\d+\|/.test(line))
  ) {
    return new SandporchError('refused', `That text is not in ${name}. Leave out the number and bar before each line.`);
  }
  const nearest = nearestLines(text, old);
  const advice = old.includes('\uFFFD')
    ? 'Leave out the \uFFFD, which stands for a byte that is not UTF-8.'
    : nearest
      ? `Copy it exactly, with its spaces and tabs. The nearest lines, each after its number and a bar:\n${nearest}`
      : 'Read the file, and copy the text exactly.';
  return new SandporchError('refused', `That text is not in ${name}. ${advice}`);
}
