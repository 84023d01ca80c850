/** A list for a sentence, cut short if it is long. */
export function listSome(items: string[], most = 10): string {
  const rest = items.length - most;
  return items.slice(0, most).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}
