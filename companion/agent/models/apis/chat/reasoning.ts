import { isDeepStrictEqual } from 'node:util';
import { isFields } from '../../../text';

export type Fields = Record<string, unknown>;

/**
 * No standard names these. Among them are `reasoning_content` (DeepSeek, Kimi), `reasoning` (vLLM, Groq),
 * `reasoning_details` (OpenRouter), `thinking_blocks` (LiteLLM) and `extra_content` (Gemini).
 */
const REASONING_FIELD =
  /^(reasoning|thinking|thought)|signature$|^(extra|encrypted)_content$|^provider_specific_fields$/i;
/** The fields of a block that arrive a piece at a time. */
const STREAMED = ['text', 'summary', 'thinking'];
const DEEPEST = 8;

/** Adds a delta's reasoning to what has come so far, under the server's own names. */
export function addReasoning(known: Fields, delta: Fields, { areWhole }: { areWhole: boolean }): void {
  for (const [name, value] of Object.entries(delta)) {
    if (value == null || !REASONING_FIELD.test(name)) continue;
    const before = known[name];
    if (typeof value === 'string') {
      const isRepeated = (areWhole || /signature|opaque/i.test(name)) && value === before;
      known[name] = typeof before === 'string' && !isRepeated ? before + value : value;
    } else if (Array.isArray(value)) {
      if (value.length > 0) known[name] = addBlocks(Array.isArray(before) ? before : [], value);
    } else known[name] = overlay(before, value, DEEPEST);
  }
}

/** A signature covers a block's whole text, so the pieces of one block must go back as one. */
export function addBlocks(blocks: unknown[], pieces: unknown[]): unknown[] {
  for (const piece of pieces) {
    const block = isFields(piece) && blocks.findLast((known) => isFields(known) && known.index === piece.index);
    if (!isFields(piece) || !isFields(block)) blocks.push(piece);
    else if (isPieceOf(block, piece)) extend(block, piece);
    else if (!isDeepStrictEqual(block, piece)) blocks.push(piece);
  }
  return blocks;
}

/** Encrypted blocks come whole, and a block's text is over once it is signed. */
function isPieceOf(block: Fields, piece: Fields): boolean {
  if (block.type !== piece.type || block.data || piece.data) return false;
  if (block.id && piece.id && block.id !== piece.id) return false;
  if (!block.signature || block.signature === piece.signature) return true;
  return !piece.signature && (piece.index !== undefined || !STREAMED.some((name) => piece[name]));
}

function extend(block: Fields, piece: Fields): void {
  for (const [name, value] of Object.entries(piece)) {
    const before = block[name];
    if (!STREAMED.includes(name)) block[name] = value === '' ? (before ?? value) : (value ?? before ?? null);
    else if (Array.isArray(value)) block[name] = addBlocks(Array.isArray(before) ? before : [], value);
    // LiteLLM repeats the whole text beside the signature.
    else if (typeof value === 'string' && !(piece.signature && value === before))
      block[name] = String(before ?? '') + value;
  }
}

function overlay(before: unknown, value: unknown, depth: number): unknown {
  if (depth === 0 || !isFields(before) || !isFields(value)) return value ?? before;
  const names = Object.keys({ ...before, ...value });
  return Object.fromEntries(names.map((name) => [name, overlay(before[name], value[name], depth - 1)]));
}
