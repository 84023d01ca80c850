import { jsonrepair } from 'jsonrepair';
import { parseJson } from '../text';

/** The repair takes quadratic time on some texts. No call that a model may make is this long. */
const LONGEST_REPAIRED = 256 * 1024;

/**
 * JSON, allowing the slips that have only one meaning: a raw line break in a string, a comma too many or too few,
 * single quotes and Python's `True`. Undefined for anything else.
 */
export function parseLenient(text: string): unknown {
  const strict = parseJson(text);
  if (strict !== undefined || text.length > LONGEST_REPAIRED) return strict;
  try {
    const repaired = jsonrepair(text);
    // jsonrepair also guesses: it closes what was cut off, and turns `\d` into `d`. Either would run another command.
    return essence(repaired) === essence(text) ? parseJson(repaired) : undefined;
  } catch {
    return undefined;
  }
}

/** What a repair must leave as it is: every word, bracket, quote and backslash. */
function essence(json: string): string {
  return json
    .replace(/\\[^]|[\s,]/g, (piece) => (/^\\[^nrt]/.test(piece) ? piece : ''))
    .replaceAll("'", '"')
    .toLowerCase();
}
