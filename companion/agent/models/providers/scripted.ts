import { readFileSync, statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { parse, type ParseError } from 'jsonc-parser';
import { z } from 'zod';
import { SandporchError } from '../../../protocol/errors';
import { LIMITS } from '../../../protocol/limits';
import { describeIssues } from '../../../protocol/link/methods';
import type { Provider } from '../types';

const Script = z.object({
  version: z.literal(1),
  replies: z.array(
    z.object({
      text: z.string().default(''),
      calls: z.array(z.object({ verb: z.string(), args: z.unknown().default({}) })).default([]),
    }),
  ),
});

function readScript(path: string): z.infer<typeof Script> {
  const unusable = (why: string): SandporchError =>
    new SandporchError('usage', `The script ${path} cannot be used: ${why}`);
  const stats = isAbsolute(path) ? statSync(path, { throwIfNoEntry: false }) : undefined;
  if (!stats?.isFile()) throw unusable('there is no such file. Give its absolute path.');
  if (stats.size > LIMITS.messageBytes) throw unusable(`it is over ${LIMITS.messageBytes} bytes.`);
  const text = new TextDecoder().decode(readFileSync(path));
  const errors: ParseError[] = [];
  const parsed = Script.safeParse(parse(text, errors, { allowTrailingComma: true }));
  if (errors[0]) throw unusable(`line ${text.slice(0, errors[0].offset).split('\n').length} is not valid JSON.`);
  if (!parsed.success) throw unusable(describeIssues(parsed.error));
  return parsed.data;
}

/** No model at all: it replays a file of replies, one a step, whatever their results. */
export const scripted: Provider = {
  check: ({ name }) => void readScript(name),
  async open({ name }) {
    const { replies } = readScript(name);
    return {
      traits: { tools: true, images: false },
      async reply({ step }, onText) {
        const { text, calls } =
          step === undefined
            ? { text: 'This is a scripted agent, which cannot answer questions. Choose a model.', calls: [] }
            : (replies[step] ?? { text: 'The script has ended.', calls: [] });
        if (text) onText(text);
        return { text, calls, cutOff: false, usage: { inputTokens: 0, outputTokens: 0, cachedTokens: 0 } };
      },
    };
  },
};
