import { Transform } from 'node:stream';

/** `real` must not reach the sandbox, which gets `shown`. Both are ASCII. */
export interface Redaction {
  real: string;
  shown: string;
}

export function scrub(text: string, redactions: Redaction[]): string {
  return scrubCompleteText(text, redactions, true).clean;
}

/** Holds back only an end that could begin a secret, so a stream of events is not delayed. */
export function scrubbing(redactions: Redaction[]): Transform {
  let held = '';
  const pass = (chunk: string, isLast: boolean): Buffer | undefined => {
    const { clean, rest } = scrubCompleteText(held + chunk, redactions, isLast);
    held = rest;
    return clean ? Buffer.from(clean, 'latin1') : undefined;
  };
  return new Transform({
    transform: (chunk: Buffer, _encoding, done) => done(null, pass(chunk.toString('latin1'), false)),
    flush: (done) => done(null, pass('', true)),
  });
}

/** Replaces from left to right, the longest match first. `rest` is the end that more text could still change. */
function scrubCompleteText(text: string, redactions: Redaction[], isLast: boolean): { clean: string; rest: string } {
  const next = redactions.map((swap) => ({ ...swap, at: text.indexOf(swap.real) }));
  let clean = '';
  for (let done = 0; ;) {
    for (const one of next) if (one.at >= 0 && one.at < done) one.at = text.indexOf(one.real, done);
    const [first] = next.filter(({ at }) => at >= 0).sort((a, b) => a.at - b.at || b.real.length - a.real.length);
    const unsettled = isLast ? text.length : startOfPartialMatch(text, done, redactions);
    if (!first || first.at >= unsettled)
      return { clean: clean + text.slice(done, unsettled), rest: text.slice(unsettled) };
    clean += text.slice(done, first.at) + first.shown;
    done = first.at + first.real.length;
  }
}

function startOfPartialMatch(text: string, from: number, redactions: Redaction[]): number {
  const starts = redactions.map(({ real }) => {
    let at = Math.max(from, text.length - real.length + 1);
    while (at < text.length && !(text[at] === real[0] && real.startsWith(text.slice(at)))) at++;
    return at;
  });
  return Math.min(text.length, ...starts);
}
