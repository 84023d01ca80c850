import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import type { VerbInfo } from '../protocol/methods/session';
import type { HostGrant } from '../protocol/options';
import type { SessionState } from '../protocol/state';
import type { Verb } from './verb';

export interface TableEntry {
  verb: Verb;
  /** What models and clients are told of it. */
  info: VerbInfo;
}

/** Everything that an agent in one session can do. */
export class VerbTable {
  private readonly entries: Map<string, TableEntry>;

  /** `grants` gives the hosts that the user allowed when asked, which are not in the session's state. */
  constructor(
    builtIn: ReadonlyMap<string, TableEntry>,
    private readonly grants: () => readonly HostGrant[],
  ) {
    this.entries = new Map(builtIn);
  }

  /** Gives the function that removes it again. Throws `conflict` if the name is taken. */
  add(entry: TableEntry): () => void {
    const { name } = entry.verb;
    if (this.entries.has(name)) throw new SandporchError('conflict', `There is a verb named ${name} already.`);
    this.entries.set(name, entry);
    return () => void (this.entries.get(name) === entry && this.entries.delete(name));
  }

  get(name: string): TableEntry | undefined {
    return this.entries.get(name);
  }

  /** Throws `unknown-verb`, with the names that there are. */
  find(name: string, state: SessionState): TableEntry {
    const entry = this.entries.get(name);
    if (entry) return entry;
    const names = this.offered(state).map((verb) => verb.name);
    throw new SandporchError(
      'unknown-verb',
      `There is no verb named ${JSON.stringify(name.slice(0, 100))}. Use one of: ${names.join(', ')}.`,
    );
  }

  /** The verbs that an agent can use just now. */
  offered(state: SessionState): VerbInfo[] {
    const grants = this.grants();
    return [...this.entries.values()]
      .filter(
        ({ verb }) => !(state.options.adviceOnly && verb.right === 'run') && (verb.offered?.(state, grants) ?? true),
      )
      .map(({ verb: { windowsDescription: description }, info }) =>
        state.windows && description ? { ...info, description } : info,
      );
  }
}

export function entryOf(verb: Verb): TableEntry {
  const { $schema, ...parameters } = z.toJSONSchema(verb.schema, {
    io: 'input',
    // Bounds that no real call comes near only lengthen the prompt. A refusal states them.
    override: ({ jsonSchema }) => {
      delete jsonSchema.maxLength;
      delete jsonSchema.minLength;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  });
  return {
    verb,
    info: { name: verb.name, description: verb.description, parameters, readOnly: verb.right === 'read' },
  };
}
