import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { installHint } from '../../../system/install';
import { entriesOf, statOf, textOf } from '../../paths';
import { Unavailable } from '../../unavailable';

const RawFile = z.object({ filename: z.string(), format: z.literal('raw') });

/** QEMU's description of a firmware, as every distribution and Homebrew install it. */
const Descriptor = z.object({
  'interface-types': z.array(z.string()).refine((types) => types.includes('uefi')),
  mapping: z.object({ executable: RawFile, 'nvram-template': RawFile }),
  targets: z.array(z.object({ architecture: z.string(), machines: z.array(z.string()) })),
  features: z.array(z.string()),
});

export interface Firmware {
  code: string;
  /** The UEFI variables of a new machine. */
  variables: string;
}

/** A UEFI firmware without Secure Boot, which needs a processor mode that HVF and nested KVM lack. */
export function findFirmware(qemuProgram: string): Firmware {
  const folders = ['/etc', join(dirname(realpathSync(qemuProgram)), '../share'), '/usr/share'];
  const files = folders.flatMap((folder) =>
    entriesOf(join(folder, 'qemu/firmware'))
      .map(({ name }) => join(folder, 'qemu/firmware', name))
      .sort(),
  );
  const found = files.map(usableFirmware).find(Boolean);
  if (found) return found;
  const fix = `Install it with: ${installHint(process.platform === 'darwin' ? 'qemu' : 'ovmf')}`;
  throw new Unavailable('Windows needs the OVMF firmware, which is not installed.', fix);
}

function usableFirmware(file: string): Firmware | undefined {
  try {
    const { mapping, targets, features } = Descriptor.parse(JSON.parse(textOf(file)));
    const [code, variables] = [mapping.executable.filename, mapping['nvram-template'].filename];
    const fits = targets.some(({ architecture, machines }) => architecture === 'x86_64' && /q35/.test(machines.join()));
    return fits && !features.includes('requires-smm') && statOf(code) && statOf(variables)
      ? { code, variables }
      : undefined;
  } catch {
    // It describes a firmware of another kind.
    return undefined;
  }
}
