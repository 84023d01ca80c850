/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text) as unknown;
  } catch {
    return undefined;
  }
}

export function isFields(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Keeps a long text's head and tail. No cut falls inside a character, which some providers refuse. */
export function abridge(text: string, characters: number): string {
  if (text.length <= characters + 40) return text;
  const half = Math.floor(characters / 2);
  const head = text.slice(0, half).replace(/[\uD800-\uDBFF]$/, '');
  const tail = text.slice(text.length - half).replace(/^[\uDC00-\uDFFF]/, '');
  return `${head}\n[… ${text.length - 2 * half} characters left out …]\n${tail}`;
}

/** The start of a text, on one line. */
export function oneLine(text: string, characters: number): string {
  const line = text
    .slice(0, characters * 4)
    .replace(/\s+/g, ' ')
    .trim();
  return line.length > characters ? `${line.slice(0, characters).replace(/[\uD800-\uDBFF]$/, '')}…` : line;
}

/** Joins the parts that are there, with a blank line between them. */
export function paragraphs(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join('\n\n');
}

/** The largest length to which the texts can be cut so that they fit together. Short ones stay whole. */
export function fairShare(lengths: number[], total: number): number {
  let left = total;
  for (const [index, length] of lengths.toSorted((one, other) => one - other).entries()) {
    const share = left / (lengths.length - index);
    if (length > share) return Math.floor(share);
    left -= length;
  }
  return total;
}
