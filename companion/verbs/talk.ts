import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { LIMITS } from '../protocol/limits';
import { Message } from '../protocol/shapes';
import { defineVerb } from './verb';

const askOperator = defineVerb({
  name: 'ask_operator',
  description: 'Ask the user a question and wait for the answer.',
  schema: z.object({ question: Message }),
  right: 'talk',
  needs: ['user'],
  essential: true,
  async handler({ question }, context) {
    const answer = await context.user.ask({ topic: 'question', text: question });
    return {
      result: { answer: answer ?? null },
      text:
        answer === undefined
          ? 'Nobody is there to answer. Use your own judgement, and say in your summary what you assumed.'
          : `The user answered: ${answer}`,
    };
  },
});

const wait = defineVerb({
  name: 'wait',
  description: 'Wait, for instance for a server to start.',
  schema: z.object({ seconds: z.number().nonnegative().max(LIMITS.waitMaxSeconds) }),
  right: 'talk',
  async handler({ seconds }, { signal }) {
    await sleep(seconds * 1000, undefined, { signal });
    return { result: { seconds }, text: `Waited ${seconds} s.` };
  },
});

export const talkVerbs = [askOperator, wait];
