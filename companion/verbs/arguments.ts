import { SandporchError } from '../protocol/errors';
import { describeIssues } from '../protocol/link/methods';
import type { VerbInfo } from '../protocol/methods/session';
import type { TableEntry } from './table';
import type { Fields } from './verb';

interface Shape {
  type?: string;
  enum?: unknown[];
  anyOf?: Shape[];
  items?: Shape;
  properties?: Record<string, Shape>;
  required?: string[];
}

/** Checks a call's arguments. Unknown fields are dropped, and a value in the wrong wrapping is unwrapped. */
export function parseArguments({ verb, info }: TableEntry, args: unknown): Fields {
  const given = args ?? {};
  if (!isFields(given)) {
    throw wrongArguments(info, 'they must be one whole JSON object, and these were cut off or malformed.');
  }
  const parsed = verb.schema.safeParse(unwrap(given, info.parameters));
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

/** Mends only what has one possible meaning: `"30"` for 30, `null` for nothing, a list or object sent as JSON text. */
function unwrap(value: unknown, shape: Shape): unknown {
  const shapes = shape.anyOf ?? [shape];
  const shapeFor = (found: unknown): Shape | undefined => {
    const type = Array.isArray(found) ? 'array' : isFields(found) ? 'object' : typeof found;
    return shapes.find((one) => (one.type === 'integer' ? 'number' : one.type) === type);
  };
  if (typeof value === 'string' && shapes.some(({ type }) => type !== 'string')) {
    const decoded = decode(value);
    // Where text is welcome too, `true` is a command and not a flag.
    if (shapeFor(decoded) && (typeof decoded === 'object' || !shapeFor(value))) return unwrap(decoded, shape);
  }
  const properties = shapeFor(value)?.properties;
  if (!isFields(value) || !properties) return value;
  return Object.fromEntries(
    Object.entries(properties).flatMap(([name, inner]) =>
      value[name] == null ? [] : [[name, unwrap(value[name], inner)]],
    ),
  );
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
  if (!shape.properties) return shape.type ?? 'value';
  const fields = Object.entries(shape.properties).map(
    ([name, inner]) => `"${name}"${shape.required?.includes(name) ? '' : '?'}: ${outline(inner)}`,
  );
  return `{${fields.join(', ')}}`;
}
