import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { GuestConfig } from '../../companion/protocol/guest';
import type { ProcessSpec } from '../../companion/protocol/guest/processes';
import { streamTransport } from '../../companion/protocol/link/transport';
import { linkToGuest } from '../../companion/sandbox/guest-link';
import { Program } from '../../companion/terminal/program';
import { cleanOutput } from '../../companion/terminal/transcript';
import { writeFiles } from '../support/folders';
import type { Windows } from '../support/windows';

export type Rig = Awaited<ReturnType<typeof openRig>>;

/** A configured helper. `root` is a new folder with these files, unless the configuration names one. */
export async function openRig(windows: Windows, files: Record<string, string> = {}, more: Partial<GuestConfig> = {}) {
  const root = more.root ?? join(windows.tempDir(), "Zoë's app");
  mkdirSync(root, { recursive: true });
  writeFiles(root, files);
  const { stream, exited } = await windows.startHelper();
  const guest = linkToGuest(streamTransport(stream, stream));
  const config = { root, dir: root, env: {}, isolated: true, ...more };
  const facts = await guest.request('configure', config);

  function start(command: string | undefined, spec: Partial<ProcessSpec> = {}) {
    let raw = '';
    const whole = { command, interactive: false, lasting: false, cols: 120, rows: 32, ...spec };
    const program = new Program(guest, whole, (output) => (raw += output));
    program.ended.catch(() => undefined);
    return { program, raw: () => raw, text: () => cleanOutput(raw) };
  }

  async function run(command: string, spec: Partial<ProcessSpec> = {}) {
    const { program, text } = start(command, spec);
    return { ...(await program.ended), output: text() };
  }

  return { guest, root, config, facts, exited, start, run };
}
