import type { HostGrant } from '../protocol/options';
import { commandVerbs } from './commands';
import { delegationVerbs } from './delegation';
import { desktopVerbs } from './desktop';
import { fileVerbs } from './files';
import { handoffVerbs } from './handoff';
import { machineVerbs } from './machine';
import { networkVerbs } from './network';
import { resultVerbs } from './results';
import { entryOf, type TableEntry, VerbTable } from './table';
import { talkVerbs } from './talk';
import { taskVerbs } from './tasks';
import { terminalVerbs } from './terminals';
import { webVerbs } from './web';

const BUILT_IN = [
  ...taskVerbs,
  ...commandVerbs,
  ...fileVerbs,
  ...terminalVerbs,
  ...networkVerbs,
  ...webVerbs,
  ...machineVerbs,
  ...desktopVerbs,
  ...talkVerbs,
  ...delegationVerbs,
  ...handoffVerbs,
  ...resultVerbs,
];

type BuiltIn = (typeof BUILT_IN)[number];

/** The result of the verb with this name. Of one that is added at run time, only that it is an object. */
export type VerbResult<Name extends string> = Name extends BuiltIn['name']
  ? Awaited<ReturnType<Extract<BuiltIn, { name: Name }>['handler']>>['result']
  : object;

/** The verbs that every session has. */
export const VERB_TABLE: ReadonlyMap<string, TableEntry> = new Map(BUILT_IN.map((verb) => [verb.name, entryOf(verb)]));

/** A table for one session, which may add to it. */
export function createVerbTable(grants: () => readonly HostGrant[] = () => []): VerbTable {
  return new VerbTable(VERB_TABLE, grants);
}
