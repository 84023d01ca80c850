export interface Document {
  /** A list's items, or a text's lines, joined by commas or spaces. Names are in lower case. */
  fields: Map<string, string>;
  body: string;
}

/** Not a YAML parser, since Cursor writes values that YAML refuses, such as `globs: *.ts`. */
export function splitFrontMatter(text: string): Document {
  const [, head = '', body = text] =
    /^---[ \t]*\n(.*?)^---[ \t]*$(.*)/ms.exec(text.startsWith('---') ? text : '') ?? [];
  const fields = new Map<string, string>();
  for (const [, name = '', first = '', rest = ''] of head.matchAll(/^([\w-]+) ?:(.*)((?:\n(?:[ \t-].*)?$)*)/gm)) {
    const lines = [first.replace(/^\s*[|>][+-]?\s*$/, ''), ...rest.split('\n')].map((line) => line.trim());
    const isList = !first.trim() && lines.some((line) => line.startsWith('- '));
    const parts = lines.filter(Boolean).map((line) => (isList ? line.replace(/^- /, '') : line));
    fields.set(name.toLowerCase(), parts.join(isList ? ',' : ' '));
  }
  return { fields, body: body.trim() };
}

export function unquoted(value: string): string {
  return value.trim().replace(/^["']|["']$/g, '');
}

/** Reads `a, b`, `"a,b"` and `["a", "b"]`. A comma inside braces belongs to its pattern. */
export function patternsIn(value = ''): string[] {
  const patterns = value.replace(/^\[(.*)\]$/, '$1').match(/(?:\{[^}]*\}|[^,])+/g) ?? [];
  return patterns.map(unquoted).filter(Boolean);
}
