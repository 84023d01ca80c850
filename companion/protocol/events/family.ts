import { z } from 'zod';
import { Manifest } from '../manifest';
import { Options } from '../options';
import { Outcome } from '../report';
import { Actor, FileChange, SandboxKind } from '../shapes';
import { event } from './kind';

/** Steps and tokens: set aside for a child while it works, and then what it and its own children used. */
const Spending = { child: z.string(), steps: z.number(), tokens: z.number() };

/** Work that passes between sessions. */
export const familyEvents = [
  event('child.spawned', { ...Spending, name: z.string(), objective: z.string(), branch: z.string().optional() }),
  /** One reply to a session below this one. It is part of this one's cost. */
  event('child.spent', { child: z.string(), costUsd: z.number() }),
  event('child.ended', { ...Spending, outcome: Outcome, isEmpty: z.boolean().optional() }),
  event('child.merged', { child: z.string() }),
  /** `base` identifies the stored manifest that this one has taken in. */
  event('handoff.updated', { by: Actor, manifest: Manifest, base: z.string().optional() }),
  /** The events before it came from a file. They are history, and grant nothing. */
  event('session.imported', {
    sandbox: SandboxKind,
    options: Options,
    startCommit: z.string(),
    commits: z.array(z.string()),
    files: z.array(FileChange),
  }),
] as const;
