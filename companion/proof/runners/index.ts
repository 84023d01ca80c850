import type { GuestLink } from '../../protocol/guest';
import type { CommandResult } from '../../protocol/shapes';
import { coverageOf } from './coverage';
import { hooksFor } from './hooks';
import { receiveReports, type Reports } from './reports';
import { testsOf } from './results';
import type { Recording, RecordRequest } from './types';

/** Calls `run`, which runs one command in the guest, and gathers what any test runner under that command reported. */
export async function recordTests(
  guest: GuestLink,
  request: RecordRequest,
  run: () => Promise<CommandResult>,
): Promise<{ result: CommandResult; recording: Recording }> {
  await guest.request('recording.start', await hooksFor(request));
  const result = await run().catch((error: unknown) => {
    // This restores the environment. A cancellation does not wait for it.
    receiveReports(guest).catch(() => undefined);
    throw error;
  });
  const reports = await receiveReports(guest);
  const recording: Recording = reports
    ? {
        tests: await testsOf(reports, result, request),
        coverage: await coverageOf(guest, request, reports),
        ...findingsOf(reports),
      }
    : { tests: [], coverage: {}, patched: [], exits: [] };
  return { result, recording };
}

function findingsOf({ logs }: Reports): Pick<Recording, 'patched' | 'exits'> {
  const records = logs.flatMap((log) => log.records);
  const patched = records.flatMap((record) => (record.type === 'patched' ? [record.name] : []));
  const exits = records
    .filter((record) => record.type === 'exit')
    .map(({ type, ...exit }) => [JSON.stringify(exit), exit] as const);
  return { patched: [...new Set(patched)], exits: [...new Map(exits).values()] };
}
