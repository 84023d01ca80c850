import { Transform } from 'node:stream';
import type { RequestId } from '@modelcontextprotocol/sdk/types.js';

const EDGE_BYTES = 1024;
const SCALAR = String.raw`(?:"(?:[^"\\]|\\.)*"|[\w.+-]+)`;
const FIELD = String.raw`\s*"\w+"\s*:\s*${SCALAR}\s*`;
const ID = String.raw`\s*"id"\s*:\s*("[^"\\]*"|-?\d+)\s*`;
/** The request's own id comes before or after its parameters, with only plain fields between it and the brace. */
const ID_AT_START = new RegExp(String.raw`^\s*\{(?:${FIELD},)*${ID},`);
const ID_AT_END = new RegExp(String.raw`,${ID}(?:,${FIELD})*\}\s*$`);

/** Passes on whole lines, and drops those over `mostBytes`, on which the SDK would close the connection. */
export function limitMessages(mostBytes: number, onDropped: (id: RequestId | undefined) => void): Transform {
  let parts: Buffer[] = [];
  let bytes = 0;
  let head: string | undefined;
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      for (let start = 0; start < chunk.length;) {
        const newline = chunk.indexOf('\n', start);
        const end = newline < 0 ? chunk.length : newline + 1;
        parts.push(chunk.subarray(start, end));
        bytes += end - start;
        start = end;
        if (bytes > mostBytes) {
          const held = Buffer.concat(parts);
          head ??= held.toString('utf8', 0, EDGE_BYTES);
          parts = [held.subarray(-EDGE_BYTES)];
        }
        if (newline < 0) break;
        const line = Buffer.concat(parts);
        if (head === undefined) this.push(line);
        else {
          const id = (ID_AT_START.exec(head) ?? ID_AT_END.exec(line.toString()))?.[1];
          onDropped(id?.startsWith('"') ? id.slice(1, -1) : id === undefined ? undefined : Number(id));
        }
        [parts, bytes, head] = [[], 0, undefined];
      }
      done();
    },
  });
}
