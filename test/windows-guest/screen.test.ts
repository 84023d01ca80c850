// Wine's console paints more simply than Windows' own. These are model-written after what conhost is known to send.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Screen } from '../../companion/guest/windows/screen';
import { cleanOutput } from '../../companion/terminal/transcript';

const START = '\x1b[?9001h\x1b[?1004h\x1b[?25l\x1b[2J\x1b[m\x1b[H\x1b]0;C:\\node.exe\x07\x1b[?25h';
const WINDOWS_11 = 22631;

async function show(pieces: (string | Buffer)[], build = WINDOWS_11) {
  const seen = { output: '', replies: '', titled: [] as string[] };
  const screen = new Screen({
    ...{ cols: 10, rows: 4, build, interactive: false },
    print: (output) => (seen.output += output),
    reply: (input) => (seen.replies += input),
    onTitle: () => seen.titled.push(cleanOutput(seen.output)),
  });
  for (const piece of [START, ...pieces]) await screen.write(Buffer.from(piece));
  screen.flush(true);
  screen.dispose();
  return { ...seen, text: cleanOutput(seen.output) };
}

describe("ConPTY's painting becomes plain output", () => {
  it.each([
    ['a jump in place of blank lines', ['one\x1b[4;1Htwo\r\n'], 'one\n\n\ntwo\n'],
    ['a jump in place of spaces', ['a\x1b[3X\x1b[3Cb\r\n'], 'a   b\n'],
    ['a window that is painted again', ['one\r\ntwo\r\n', '\x1b[Hone\x1b[K\r\ntwo\x1b[K\r\n\x1b[K'], 'one\ntwo\n'],
    ['a progress line', ['go\r\n10%', '\x1b[2;1H55%', '\x1b[2;1Hok\x1b[K\r\n'], 'go\nok\n'],
    ['a long line', ['0123456789abc\r\n'], '0123456789abc\n'],
    ['a long line at the bottom', ['\n\n\n0123456789', '\r\n', '\x1b[3;10H9abc\r\n'], '\n\n\n0123456789abc\n'],
    ['a wide character at the edge', ['012345678漢字\r\n'], '012345678漢字\n'],
    ['a cleared screen', ['before\r\n', '\x1b[H\x1b[2J\x1b[3Jafter\r\n'], 'before\nafter\n'],
  ])('%s', async (_, pieces, text) => {
    expect((await show(pieces)).text).toBe(text);
  });

  it('keeps colours, and nothing that would disturb a shared terminal', async () => {
    const { output } = await show(['\x1b[31mred\x1b[m\x1b[3;1Hplain']);
    expect(output).toBe('\x1b[0;38;5;1mred\x1b[0m\r\n\r\nplain');
  });

  it('answers a query, and has printed everything before a title', async () => {
    const { replies, titled } = await show(['last\x1b[6n\x1b]0;exit\x07']);
    expect([replies, titled.at(-1)]).toEqual(['\x1b[1;5R', 'last']);
  });

  it('loses no line, however the stream is cut', async () => {
    const lines = fc.array(fc.stringMatching(/^[a-zé]{0,25}$/), { maxLength: 30 });
    const property = fc.asyncProperty(lines, fc.integer({ min: 3, max: 200 }), async (some, size) => {
      const bytes = Buffer.from([...some, 'end'].join('\r\n'));
      const pieces = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
        bytes.subarray(at * size, (at + 1) * size),
      );
      expect((await show(pieces)).text).toBe([...some, 'end'].join('\n'));
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  it('loses no line past its own scrollback', async () => {
    const lines = Array.from({ length: 12_000 }, (_, at) => (at % 1000 ? '' : `${at}`));
    expect((await show([`${lines.join('\r\n')}end`])).text).toBe(`${lines.join('\n')}end`);
  });
});
