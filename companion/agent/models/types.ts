import type { VerbInfo } from '../../protocol/methods/session';
import type { Effort, Environment, ModelChoice, ModelInfo, Usage } from '../../protocol/shapes';
import type { EditorWindows, Image } from '../types';

export interface Call {
  id: string;
  verb: string;
  /** A string here is arguments that could not be read. The verb table refuses them. */
  args: unknown;
}

/** Reasoning that a provider wants back unchanged. It means nothing to any other model. */
export interface Reasoning {
  model: string;
  data: unknown;
}

/** Never changed once made, so that a provider may keep its encoding. */
export type Message = Readonly<
  | { role: 'user'; text: string; images?: Image[] }
  | { role: 'assistant'; text: string; calls: Call[]; reasoning?: Reasoning }
  | { role: 'tool'; id: string; verb: string; text: string }
>;

export interface Prompt {
  system: string;
  messages: Message[];
  tools: VerbInfo[];
  /** How many replies the conversation has had. Absent for a question. */
  step?: number;
  /** The same for all requests of one conversation, so that they reach the same cache. */
  cacheKey?: string;
  /** The longest reply that can be paid for, reasoning included. */
  maxOutputTokens?: number;
}

/** A reply that arrived to its end. */
export interface RawReply {
  text: string;
  /** `args` is JSON text or a value, as the provider gave it. */
  calls: { id?: string; verb: string; args: unknown }[];
  /** It stopped at the limit of output. */
  cutOff: boolean;
  usage?: Usage & { cacheWriteTokens?: number };
  reasoning?: unknown;
}

export interface Traits {
  /** Absent where nobody says. */
  contextTokens?: number;
  /** The size to go by then, until the server refuses a prompt. */
  assumedContextTokens?: number;
  /** The longest reply that the model can give, if that is known. */
  outputTokens?: number;
  /** The part of each reply that is set aside for reasoning, where that is a fixed number. */
  thinkingTokens?: number;
  /** The level that is sent: the nearest to the chosen one that the model has. */
  effort?: Effort;
  tools: boolean;
  images: boolean;
}

export interface Model {
  traits: Traits;
  /** Where requests go, for a provider that charges for them. */
  billedAt?: string;
  /** Rejects, usually with a `ModelError`, unless the whole reply arrived. It makes one request at a time. */
  reply(prompt: Prompt, onText: (text: string) => void, signal: AbortSignal): Promise<RawReply>;
}

export interface Access {
  /** The part of the id after the provider. */
  name: string;
  choice: ModelChoice;
  env: Environment;
}

/** A provider's server, and what to tell the user when it refuses. */
export interface Endpoint {
  baseUrl: string;
  /** The caller's, which names the proxy and the authorities to trust. */
  env: Environment;
  /** The credentials. A function where they expire. */
  headers: Record<string, string> | (() => Promise<Record<string, string>>);
  /** It is removed from whatever the server says. */
  key?: string;
  advice: { key: string; missing: string; unreachable?: string; refused?: string };
}

export interface Provider {
  /** Throws for what can be known to fail without asking anyone. */
  check(access: Access): void;
  open(access: Access, editors: EditorWindows, signal: AbortSignal): Promise<Model>;
  list?(env: Environment, editors: EditorWindows, signal: AbortSignal): Promise<ModelInfo[]>;
  embed?(access: Access, texts: string[], signal: AbortSignal): Promise<number[][]>;
  /** It has both of OpenAI's APIs, so a choice may name one. */
  hasApiChoice?: boolean;
}
