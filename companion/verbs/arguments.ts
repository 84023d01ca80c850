import { closestMatch } from 'leven';
import { SandporchError } from '../protocol/errors';
import { describeIssues } from '../protocol/link/methods';
import type { VerbInfo } from '../protocol/methods/session';
import type { TableEntry } from './table';
import type { Fields } from './verb';

/** The parts of a JSON schema that are read here. */
interface Shape {
  type?: string | string[];
  enum?: unknown[];
  anyOf?: Shape[];
  items?: Shape;
  properties?: Record<string, Shape>;
  additionalProperties?: unknown;
  required?: string[];
}

/** Models add these to explain a call. They ask for nothing, so leaving them out cannot change its meaning. */
const COMMENT = /^(reason(ing)?|rationale|explanation|justification|thoughts?|description|comment|purpose|why)$/;

/** Names that other tools give to the same argument. The first in a row that the verb has is the one to suggest. */
const SYNONYMS = [
  'path file file_path filename filepath target_file dir directory folder',
  'start_line line start from from_line first_line line_start line_number view_range lines range',
  'end_line end to to_line last_line line_end limit num_lines max_lines',
  'old old_string old_str old_text search find',
  'new new_string new_str new_text replace replacement',
  'content text contents file_text data',
  'command cmd script',
  'timeout_s timeout timeout_ms timeout_seconds',
  'pattern query regex search',
  'glob include file_pattern',
  'context context_lines before after',
  'case_sensitive ignore_case case_insensitive case',
  'updates tasks todos',
  'id task_id task',
].map((row) => row.split(' '));

/** Checks a call's arguments. A value in the wrong wrapping is unwrapped, and an unknown field is refused. */
export function parseArguments({ verb, info }: TableEntry, args: unknown): Fields {
  const given = args ?? {};
  if (!isFields(given)) {
    throw wrongArguments(info, 'they must be one whole JSON object, and these were cut off or malformed.');
  }
  const unknown = new Set<string>();
  const parsed = verb.schema.safeParse(unwrap(given, info.parameters, unknown));
  if (unknown.size > 0) throw wrongArguments(info, [...unknown].slice(0, 5).join(' '));
  if (parsed.success) return parsed.data;
  throw wrongArguments(info, describeIssues(parsed.error));
}

function wrongArguments(info: VerbInfo, problem: string): SandporchError {
  const usage = `${info.name} ${outline(info.parameters)}`;
  return new SandporchError('invalid-arguments', `Wrong arguments for ${info.name}: ${problem} Call it as ${usage}`);
}

function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function alternativesOf(shape: Shape): Shape[] {
  return (shape.type === undefined && shape.anyOf) || [shape.type].flat().map((type) => ({ ...shape, type }));
}

/**
 * Corrects only what has one possible meaning: `"30"` for 30, `null` for nothing, a list or object sent as JSON text.
 * A sentence on each unknown field goes into `unknown`.
 */
function unwrap(value: unknown, shape: Shape, unknown: Set<string>): unknown {
  const shapes = alternativesOf(shape);
  const shapeFor = (found: unknown): Shape | undefined => {
    const type = Array.isArray(found) ? 'array' : isFields(found) ? 'object' : typeof found;
    return shapes.find((one) => (one.type === 'integer' ? 'number' : one.type) === type);
  };
  if (typeof value === 'string' && shapes.some(({ type }) => type !== 'string')) {
    const decoded = decode(value);
    // Where text is allowed too, `true` is a command and not a flag.
    if (shapeFor(decoded) && (typeof decoded === 'object' || !shapeFor(value))) return unwrap(decoded, shape, unknown);
  }
  const own = shapeFor(value);
  const items = own?.items;
  if (Array.isArray(value) && items) return value.map((item) => unwrap(item, items, unknown));
  return isFields(value) && own?.properties ? unwrapFields(value, own, unknown) : value;
}

function unwrapFields(fields: Fields, { properties = {}, additionalProperties }: Shape, unknown: Set<string>): Fields {
  const entries = Object.entries(fields).flatMap(([name, value]): [string, unknown][] => {
    const shape = Object.hasOwn(properties, name) ? properties[name] : undefined;
    if (!shape && additionalProperties) return [[name, value]];
    if (value == null) return shape && alternativesOf(shape).some(({ type }) => type === 'null') ? [[name, value]] : [];
    if (shape) return [[name, unwrap(value, shape, unknown)]];
    if (!COMMENT.test(name)) unknown.add(describeUnknown(name.slice(0, 60), Object.keys(properties)));
    return [];
  });
  return Object.fromEntries(entries);
}

function describeUnknown(name: string, known: string[]): string {
  const plain = name.replace(/(?<=[a-z])(?=[A-Z])|[- ]/g, '_').toLowerCase();
  const synonyms = SYNONYMS.filter((row) => row.includes(plain)).flat();
  const meant =
    [plain, ...synonyms].find((one) => known.includes(one)) ??
    closestMatch(plain, known, { maxDistance: Math.min(3, Math.floor(plain.length / 2)) });
  return `There is no argument ${JSON.stringify(name)}.${meant ? ` Did you mean "${meant}"?` : ''}`;
}

function decode(text: string): unknown {
  try {
    // Python's spelling, which models that were trained on it send for a flag.
    return JSON.parse(/^(True|False)$/.test(text) ? text.toLowerCase() : text) as unknown;
  } catch {
    return undefined;
  }
}

function outline(shape: Shape): string {
  if (shape.anyOf) return shape.anyOf.map(outline).join(' | ');
  if (shape.enum) return shape.enum.map((choice) => JSON.stringify(choice)).join(' | ');
  if (shape.items) return `[${outline(shape.items)}, …]`;
  if (!shape.properties) return [shape.type ?? 'value'].flat().join(' | ');
  const fields = Object.entries(shape.properties).map(
    ([name, inner]) => `"${name}"${shape.required?.includes(name) ? '' : '?'}: ${outline(inner)}`,
  );
  return `{${fields.join(', ')}}`;
}
