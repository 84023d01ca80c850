// Discs laid out as Microsoft's and virtio-win's are. wimlib and genisoimage write their formats.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { REPO_DIR, sh, writeFiles } from '../../support/folders';

export const DISC_PROGRAMS = ['7zz', 'xorriso', 'genisoimage', 'wimlib-imagex'];

export interface TestEdition {
  name: string;
  id: string;
  title?: string;
  build?: number;
  arch?: number;
  type?: string;
  language?: string;
}

export const PRO: TestEdition = { name: 'Windows 11 Pro', id: 'Professional' };
export const CONSUMER: TestEdition[] = [
  { name: 'Windows 11 Home', id: 'Core' },
  PRO,
  { name: 'Windows 11 Pro N', id: 'ProfessionalN' },
];

interface DiscOptions {
  /** The name of the file with the editions. */
  wim?: string;
  /** With this, it boots setup.c. */
  setup?: 'works' | 'stuck';
}

export function windowsIso(file: string, editions: TestEdition[], { wim = 'install.wim', setup }: DiscOptions = {}) {
  const dir = mkdtempSync(join(dirname(file), 'disc-'));
  writeFiles(dir, { 'system/Windows/notepad.exe': 'MZ' });
  mkdirSync(join(dir, 'root/sources'), { recursive: true });
  for (const { name, id, title = name, build = 26100, arch = 9, type = 'Client', language = 'en-US' } of editions) {
    const properties = {
      ...{ DISPLAYNAME: title, 'WINDOWS/EDITIONID': id, 'WINDOWS/ARCH': arch, 'WINDOWS/VERSION/BUILD': build },
      ...{ 'WINDOWS/INSTALLATIONTYPE': type, 'WINDOWS/LANGUAGES/DEFAULT': language },
    };
    const flags = Object.entries(properties).map(([key, value]) => `--image-property=${key}=${value}`);
    const solid = /esd$/i.test(wim) ? ['--solid'] : [];
    const args = ['append', '--create', 'system', `root/sources/${wim}`, name, ...flags, ...solid];
    execFileSync('wimlib-imagex', args, { cwd: dir, stdio: 'pipe' });
  }
  if (setup) sh(dir, bootImage(setup === 'stuck' ? '-DSTUCK' : ''));
  const boot = setup ? ['-e', 'efisys.bin', '-no-emul-boot'] : [];
  // Like Microsoft's, it has its files only in UDF.
  const args = ['-quiet', '-udf', '-hide', 'install.*', ...boot, '-o', file, 'root'];
  execFileSync('genisoimage', args, { cwd: dir, stdio: 'pipe' });
  return file;
}

function bootImage(flags: string) {
  return `gcc ${flags} -DGNU_EFI_USE_MS_ABI -I/usr/include/efi -fpic -ffreestanding -fno-stack-protector -fshort-wchar \
      -mno-red-zone -c '${REPO_DIR}/test/sandbox/windows/setup.c'
    ld -shared -Bsymbolic -z noexecstack -T /usr/lib/elf_x86_64_efi.lds /usr/lib/crt0-efi-x86_64.o setup.o -o setup.so \
      -L/usr/lib -lefi -lgnuefi
    objcopy -j .text -j .sdata -j .data -j .dynamic -j .dynsym -j .rela -j .reloc --target efi-app-x86_64 setup.so setup.efi
    mformat -C -f 1440 -i root/efisys.bin ::
    mmd -i root/efisys.bin ::EFI ::EFI/BOOT
    mcopy -i root/efisys.bin setup.efi ::EFI/BOOT/BOOTX64.EFI
    truncate -s 40M root/sources/boot.wim`;
}

export function virtioIso(file: string, releases = ['w10', 'w11', '2k19', '2k22', '2k25']) {
  const dir = mkdtempSync(join(dirname(file), 'disc-'));
  for (const [driver, base] of Object.entries({ viostor: 'viostor', vioserial: 'vioser', NetKVM: 'netkvm' })) {
    for (const folder of releases.flatMap((release) => [`${release}/amd64`, `${release}/ARM64`])) {
      for (const type of ['inf', 'sys', 'cat', 'pdb'])
        writeFiles(dir, { [`${driver}/${folder}/${base}.${type}`]: folder });
    }
  }
  execFileSync('genisoimage', ['-quiet', '-J', '-R', '-o', file, dir], { stdio: 'pipe' });
  return file;
}
