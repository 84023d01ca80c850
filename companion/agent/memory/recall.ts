import type { SessionEvent } from '../../protocol/events';
import { describeCall } from './summary';

const PASSAGE_CHARACTERS = 1200;
const OVERLAP_CHARACTERS = 100;
/** The most that one question embeds, the latest first. The text search covers all the rest. */
const MOST_EMBEDDED = 512;
const EMBEDDING_BATCH = 64;
const MOST_FOUND = 20;
/** The usual constant of reciprocal rank fusion. */
const RANK_DAMPING = 60;

export interface Passage {
  /** Its place in the session. */
  id: number;
  text: string;
}

export interface Embedder {
  embed(texts: string[]): Promise<number[][]>;
  /** Vectors by text, kept from one question to the next. */
  known: Map<string, number[]>;
}

/** What was said and done in a session, in pieces small enough to recall one by one. */
export function passagesOf(events: readonly SessionEvent[]): Passage[] {
  const calls = new Map<number, string>();
  const texts = events.flatMap((event) => {
    if (event.kind === 'verb.started') calls.set(event.seq, describeCall(event));
    if (event.kind === 'verb.finished')
      return split(`${event.by} called ${calls.get(event.call) ?? event.verb}`, event.text);
    if (event.kind === 'message' && event.restates) return [];
    if (event.kind === 'message' || event.kind === 'chat') return split(`${event.by} said`, event.text);
    if (event.kind === 'agent.reply' || event.kind === 'agent.answer')
      return event.text ? split('agent said', event.text) : [];
    return [];
  });
  return texts.map((text, id) => ({ id, text }));
}

function split(label: string, text: string): string[] {
  const characters = [...text];
  const pieces: string[] = [];
  for (
    let from = 0;
    from === 0 || from + OVERLAP_CHARACTERS < characters.length;
    from += PASSAGE_CHARACTERS - OVERLAP_CHARACTERS
  ) {
    pieces.push(`[${label}]\n${characters.slice(from, from + PASSAGE_CHARACTERS).join('')}`);
  }
  return pieces;
}

/** The passages that bear on a question, the best first. A way of searching that fails only finds nothing. */
export async function recall(
  passages: Passage[],
  question: string,
  embedder: Embedder | undefined,
  onFailure: (error: unknown) => void,
): Promise<Passage[]> {
  if (passages.length === 0) return [];
  const searches = [...(embedder ? [byMeaning(passages, question, embedder)] : []), byWords(passages, question)];
  const scores = new Map<number, number>();
  for (const search of await Promise.allSettled(searches)) {
    if (search.status === 'rejected') onFailure(search.reason);
    else search.value.forEach((id, rank) => scores.set(id, (scores.get(id) ?? 0) + 1 / (RANK_DAMPING + rank)));
  }
  return [...scores].sort((one, other) => other[1] - one[1]).flatMap(([id]) => passages[id] ?? []);
}

async function byWords(passages: Passage[], question: string): Promise<number[]> {
  const { default: MiniSearch } = await import('minisearch');
  const index = new MiniSearch<Passage>({ fields: ['text'], tokenize: wordsOf });
  // In chunks, so that a long session does not hold up the companion.
  await index.addAllAsync(passages, { chunkSize: 200 });
  const found = index.search(question.slice(0, 2000), { prefix: (word) => word.length > 3 });
  // The library multiplies a score by how many words matched, which favours "what" and "the" over one rare name.
  const weight = ({ score, queryTerms }: (typeof found)[number]): number => score / queryTerms.length;
  return found
    .sort((one, other) => weight(other) - weight(one))
    .slice(0, MOST_FOUND)
    .map(({ id }) => Number(id));
}

/** Splits names in code too. Scripts that are written without spaces are taken a character at a time. */
function wordsOf(text: string): string[] {
  return (
    text.match(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|\p{Lu}?\p{Ll}+|\p{Lu}+(?!\p{Ll})|[\p{Lo}\p{M}]+|\p{N}+/gu) ??
    []
  );
}

async function byMeaning(passages: Passage[], question: string, { embed, known }: Embedder): Promise<number[]> {
  const missing = [...new Set(passages.map(({ text }) => text))]
    .filter((text) => !known.has(text))
    .slice(-MOST_EMBEDDED);
  for (let from = 0; from < missing.length; from += EMBEDDING_BATCH) {
    const batch = missing.slice(from, from + EMBEDDING_BATCH);
    const vectors = await embed(batch);
    batch.forEach((text, index) => known.set(text, vectors[index] ?? []));
  }
  const [wanted = []] = await embed([question.slice(0, 2000)]);
  return passages
    .map(({ id, text }) => ({ id, likeness: cosine(wanted, known.get(text) ?? []) }))
    .filter(({ likeness }) => likeness > 0)
    .sort((one, other) => other.likeness - one.likeness)
    .slice(0, MOST_FOUND)
    .map(({ id }) => id);
}

function cosine(one: number[], other: number[]): number {
  const dot = (left: number[], right: number[]): number =>
    left.reduce((sum, x, index) => sum + x * (right[index] ?? 0), 0);
  return dot(one, other) / Math.sqrt(dot(one, one) * dot(other, other));
}
