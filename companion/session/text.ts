export { listSome } from '../protocol/list-some';

/** Keeps a long text's head and tail, within about `bytes`. */
export function cutMiddle(text: string, bytes: number): string {
  if (text.length * 3 <= bytes) return text;
  const whole = Buffer.from(text);
  if (whole.length <= bytes) return text;
  const head = Math.floor(bytes * 0.4);
  const start = whole.toString('utf8', 0, head).replace(/\uFFFD+$/, '');
  const end = whole.toString('utf8', whole.length - (bytes - head)).replace(/^\uFFFD+/, '');
  return `${start}\n[… ${whole.length - bytes} bytes left out …]\n${end}`;
}

export function tail(text: string, characters: number): string {
  return text.length > characters ? `…${text.slice(-characters)}` : text;
}

/** A text's first line, short enough for a commit's subject. */
export function headline(text: string): string {
  const line =
    text
      .trim()
      .split('\n', 1)[0]
      ?.replace(/\p{Cc}/gu, ' ')
      .trim() ?? '';
  return line.length > 72 ? `${line.slice(0, 71).replace(/\s+\S*$/, '')}…` : line;
}
