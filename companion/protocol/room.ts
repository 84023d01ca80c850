import { z } from 'zod';
import { SandporchError } from './errors';

/** The session's own agent, as `/ai` and the log name it. */
export const SESSION_AGENT = 'agent';

export const Role = z.enum(['viewer', 'driver', 'owner']);
export type Role = z.infer<typeof Role>;
export const MemberRole = Role.exclude(['owner']);

/** Safe in a command line, a mention and a terminal. */
export const MemberName = z.string().regex(/^[\p{L}\p{N}](?:[\p{L}\p{M}\p{N}_.-]{0,30}[\p{L}\p{M}\p{N}_])?$/u);

export const Member = z.object({
  name: MemberName,
  role: Role,
  /** May run commands as root, where the session allows that at all. */
  root: z.boolean(),
  agent: z.boolean(),
  /** Set for an agent that Sandporch runs on its member's machine. */
  model: z.string().max(200).optional(),
  /** The member who brought this agent. It leaves with them, and never has more rights than they do. */
  broughtBy: MemberName.optional(),
});
export type Member = z.infer<typeof Member>;

const RESERVED = ['owner', SESSION_AGENT, 'sandporch', 'parent', 'you', 'user', 'ai', 'list', 'models'];
const LOOK_ALIKE_SCRIPTS = [/\p{sc=Latin}/u, /\p{sc=Cyrillic}/u, /\p{sc=Greek}/u];
const INVISIBLE = /\p{Default_Ignorable_Code_Point}/u;
const MENTION = /(?<![\p{L}\p{N}_])@([\p{L}\p{M}\p{N}_.-]*[\p{L}\p{M}\p{N}_])/gu;

/** Names that differ only in case, width or accents of Latin letters are one name. */
export function nameKey(name: string): string {
  return name
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .toLowerCase();
}

export function findMember<T extends { name: string }>(members: readonly T[], name: string): T | undefined {
  const key = nameKey(name);
  return members.find((member) => nameKey(member.name) === key);
}

export function checkMemberName(name: string): void {
  const refuse = (why: string): never => {
    throw new SandporchError('usage', `${JSON.stringify(name.slice(0, 50))} cannot be a member's name. ${why}`);
  };
  if (!MemberName.safeParse(name).success || INVISIBLE.test(name))
    refuse('Use up to 32 letters and digits, with any hyphens or dots between them.');
  if (RESERVED.includes(nameKey(name))) refuse('It has a meaning of its own in a room. Choose another.');
  if (LOOK_ALIKE_SCRIPTS.filter((script) => script.test(name)).length > 1)
    refuse('It mixes alphabets that look alike. Keep to one.');
}

/** The members that a text names with `@`. */
export function mentionsIn(text: string, members: readonly Member[]): string[] {
  const named = new Set([...text.matchAll(MENTION)].map(([, name = '']) => nameKey(name)));
  return members.map(({ name }) => name).filter((name) => named.has(nameKey(name)));
}

export const AI_COMMAND = /^\s*\/ai(?=[\s!]|$)/i;

export type AiRequest = { show: 'list' | 'models' } | { agent?: string; intent: 'question' | 'task'; text: string };

/** Reads `/ai [NAME] [!]TEXT`. Undefined for any other message. */
export function parseAi(message: string, agents: readonly { name: string }[]): AiRequest | undefined {
  const command = AI_COMMAND.exec(message);
  if (!command) return undefined;
  let rest = message.slice(command[0].length).trim();
  const word = rest.toLowerCase();
  if (word === 'list' || word === 'models') return { show: word };
  const [lead = '', name = ''] = /^@?([^\s!:,]{1,40})[:,]?(?=[\s!]|$)/.exec(rest) ?? [];
  const agent = findMember(agents, name)?.name;
  if (agent) rest = rest.slice(lead.length).trim();
  const isTask = rest.startsWith('!');
  const text = isTask ? rest.slice(1).trim() : rest;
  if (text) return { agent, intent: isTask ? 'task' : 'question', text };
  throw new SandporchError('usage', 'Write /ai QUESTION, /ai !TASK, /ai NAME QUESTION, /ai list or /ai models.');
}

export interface RelayOptions {
  /** The default is loopback. */
  host?: string;
  /** With 0, the system picks one. */
  port: number;
  /** As PEM. */
  tls?: { cert: Buffer; key: Buffer };
}

export interface Relay {
  /** As invitations carry it. */
  url: string;
  port: number;
  close(): Promise<void>;
}
