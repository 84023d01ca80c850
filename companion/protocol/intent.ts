/** At the start of any clause, as in "The test fails, can you fix it?" */
const POLITE_REQUEST =
  /(^|[,.;:!?\n–—-] {0,2})(please|(can|could|would|will) you)\b(?!,? (please )?(explain|tell|say|describe|summari[sz]e))/i;

/** What a message to an agent at rest is, when its sender did not say. */
export function intentOf(text: string): 'task' | 'question' {
  return /[?？]\s*$/.test(text) && !POLITE_REQUEST.test(text.trimStart()) ? 'question' : 'task';
}
