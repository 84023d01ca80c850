import type { JSONPath } from 'jsonc-parser';
import leven from 'leven';
import type { z } from 'zod';

type Issue = z.core.$ZodIssue;

export interface Mistake {
  path: JSONPath;
  problem: string;
}

const KINDS: Record<string, string> = {
  string: 'text in double quotes',
  number: 'a number, with no quotes',
  int: 'a whole number',
  boolean: 'true or false, with no quotes',
  array: 'a list in [ ]',
  object: 'an object in { }',
  record: 'an object in { }',
};

/** Adds the valid names to zod's error about an unknown one. Pass it as `error` when parsing. */
export function suggestName(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== 'unrecognized_keys') return undefined;
  const known = Object.keys((issue.inst as z.ZodObject).shape).filter((name) => name !== '$schema');
  const written = (issue.keys[0] ?? '').slice(0, 100).toLowerCase();
  const distance = (name: string): number => leven(name.toLowerCase(), written);
  const byDistance = known.toSorted((a, b) => distance(a) - distance(b));
  const meant = byDistance.find((name) => distance(name) <= 2 || written.startsWith(name.toLowerCase()));
  return meant ? `Did you mean "${meant}"?` : `Use one of: ${known.join(', ')}.`;
}

/** A zod issue as a sentence for the user. It needs `reportInput`. */
export function describeIssue(issue: Issue, above: JSONPath = []): Mistake {
  const path = [...above, ...(issue.path as JSONPath)];
  if (issue.code === 'unrecognized_keys') {
    const unknown = [...path, issue.keys[0] ?? ''];
    return { path: unknown, problem: `There is no setting ${nameOf(unknown)}. ${issue.message}` };
  }
  if (issue.code === 'invalid_union') {
    const firsts = issue.errors.flatMap((issues) => issues.slice(0, 1));
    const rightKind = firsts.find((inner) => inner.code !== 'invalid_type' || inner.path.length > 0);
    if (rightKind) return describeIssue(rightKind, path);
    const kinds = firsts.map((inner) => (inner.code === 'invalid_type' ? KINDS[inner.expected] : ''));
    return { path, problem: `${nameOf(path)} must be ${kinds.join(', or ')}.` };
  }
  return { path, problem: `${nameOf(path)} ${requirement(issue)}` };
}

function requirement(issue: Issue): string {
  switch (issue.code) {
    case 'invalid_type':
      return `${issue.input === undefined ? 'is missing. Add it, as' : 'must be'} ${KINDS[issue.expected]}.`;
    case 'invalid_value':
      if (issue.values.length === 1) return `is not known. ${issue.message}`;
      return `must be one of ${issue.values.map((value) => JSON.stringify(value)).join(', ')}.`;
    case 'too_small':
      if (issue.origin === 'string' || issue.origin === 'array') return 'is empty. Fill it in, or remove it.';
      return `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}.`;
    case 'too_big':
      if (issue.origin === 'string') return `must have at most ${issue.maximum} characters.`;
      return issue.origin === 'array'
        ? `must have at most ${issue.maximum} items.`
        : `must be at most ${issue.maximum}.`;
    case 'invalid_key':
      return "is not a variable's name. Use letters, digits and _.";
    default:
      return `is malformed. ${issue.message}`;
  }
}

function nameOf(path: JSONPath): string {
  const name = path.map((part) => (typeof part === 'number' ? `[${part}]` : `.${part.slice(0, 100)}`)).join('');
  return name === '' ? 'The file' : `"${name.replace(/^\./, '')}"`;
}
