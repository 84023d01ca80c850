import { EventEmitter, once } from 'node:events';
import { answerQuestion, runAgent } from '../../companion/agent';
import type { AgentContext, EditorWindows, Image } from '../../companion/agent/types';
import { messageOf } from '../../companion/protocol/errors';
import type { EventBody, EventKind, EventOf, SessionEvent } from '../../companion/protocol/events';
import type { Options } from '../../companion/protocol/options';
import { applyEvent, initialState } from '../../companion/protocol/state';
import type { Live } from '../../companion/protocol/update';
import { createVerbTable } from '../../companion/verbs';
import { parseArguments } from '../../companion/verbs/arguments';
import { passGates } from '../../companion/verbs/gates';
import type { ModelRequest, Reply } from '../support/model';

export const PLAN: Reply = { calls: [['plan_tasks', { tasks: ['Do it'] }]] };
export const FINISH: Reply = {
  calls: [
    ['update_task', { id: 1, status: 'done' }],
    ['finish', { summary: 'Done.' }],
  ],
};
export const run = (command: string): Reply => ({ calls: [['run', { command }]] });
export const textOf = ({ messages }: Pick<ModelRequest, 'messages'>) => JSON.stringify(messages);

interface Setting {
  task?: string;
  env?: Record<string, string>;
  editors?: EditorWindows;
  instructions?: string;
  /** What a command gives. By default `exit N` fails and anything else succeeds. */
  output?: (command: string) => { text: string; exitCode?: number; image?: Image };
}

/** A session with the real verb table and gates but no sandbox: commands are recorded, not run. */
export function deskSession(options: Options, { task = 'Mend the porch.', ...setting }: Setting = {}) {
  const about = { version: 1, session: 's', name: 's', root: '/project', dir: '/project', branch: 'b' };
  const created = { kind: 'session.created', ...about, sandbox: 'bubblewrap', options, seq: 1, time: '' } as const;
  const events: SessionEvent[] = [created];
  const table = createVerbTable();
  const shown: Live[] = [];
  const ran: string[] = [];
  const changes = new EventEmitter();
  let state = initialState(created);
  const emit = (body: EventBody) => {
    // As the log on disk would give it back.
    const event = { ...JSON.parse(JSON.stringify(body)), seq: events.length + 1, time: new Date().toISOString() };
    events.push(event);
    state = applyEvent(state, event);
    changes.emit('change');
    return event;
  };

  const perform = async (verb: string, given: unknown, signal: AbortSignal) => {
    const entry = table.find(verb, state);
    const args = parseArguments(entry, given);
    const context: any = {
      signal,
      emit,
      state: () => state,
      finish: async () => ({ text: 'Accepted.' }),
      user: {
        ask: async () => {
          emit({ kind: 'question.answered', id: 'q', by: 'owner', answer: 'Paint it teal' });
          return 'Paint it teal';
        },
      },
    };
    await passGates(entry.verb, args, context);
    if (verb !== 'run') return { text: (await entry.verb.handler(args, context)).text };
    const command = String(args.command);
    ran.push(command);
    return { text: 'ran', exitCode: Number(/^exit (\d+)/.exec(command)?.[1] ?? 0), ...setting.output?.(command) };
  };

  const host: AgentContext = {
    state: () => state,
    events: () => events,
    async until(condition, signal) {
      while (!condition(state)) await once(changes, 'change', { signal });
    },
    emit,
    show: (live) => void shown.push(live),
    env: () => setting.env ?? {},
    facts: () => ({
      dir: '/project',
      system: 'Linux',
      tools: ['node'],
      network: 'none',
      instructions: setting.instructions,
    }),
    editors: setting.editors ?? { current: () => undefined, wait: () => new Promise(() => undefined) },
    verbs: () => table.offered(state),
    async call({ id: toolCallId, verb, args }, signal) {
      const call = emit({ kind: 'verb.started', by: 'agent', verb, args }).seq;
      const { ok, text, exitCode, image } = await perform(verb, args, signal).then(
        (outcome): any => ({ ok: true, ...outcome }),
        (error) => ({ ok: false, text: messageOf(error) }),
      );
      emit({
        kind: 'verb.finished',
        call,
        by: 'agent',
        verb,
        ok,
        text,
        detail: { exitCode },
        durationMs: 0,
        toolCallId,
      });
      return { ok, text, image, finished: ok && verb === 'finish' };
    },
  };
  const say = (text: string, intent: EventOf<'message'>['intent'] = 'note') =>
    emit({ kind: 'message', by: 'owner', text, intent });
  say(task, 'task');
  return {
    host,
    emit,
    say,
    ran,
    shown,
    all: <K extends EventKind>(kind: K) => events.filter((event): event is EventOf<K> => event.kind === kind),
    work(signal = new AbortController().signal) {
      emit({ kind: 'agent.started', model: '' });
      return runAgent(host, signal);
    },
    ask(question: string) {
      say(question, 'question');
      return answerQuestion(host, question, new AbortController().signal);
    },
  };
}
