import { readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { HOSTS_FILE } from '../helper-process';
import type { Layout, Visibility } from '../layout';
import { entriesOf, expand, isLink, realPath, statOf, textOf } from '../paths';

const SYSTEM_FOLDERS = '/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /snap'.split(' ');

/** /etc holds secrets, and root can read them all, so only these entries are mounted. */
const ETC_NAMES = new RegExp(
  `^(${`alternatives ca-certificates chromium chromium.d crypto-policies debian_version fonts gai.conf groff
   ImageMagick-.* inputrc java.* jvm ld-musl-.* ld.so.(cache|conf|conf.d) locale.alias localtime lsb-release magic
   manpath.config mime.types mono os-release perl php protocols python[\\d.]* R redhat-release services shells terminfo
   texmf timezone vim vimrc`
    .split(/\s+/)
    .join('|')})$`,
);
const ETC_PATHS = `maven/logging maven/m2.conf pki/ca-trust pki/java pki/tls/cert.pem pki/tls/fips_local.cnf
  pki/tls/openssl.cnf pki/tls/openssl.d postgresql-common/createcluster.conf ssl/ca-bundle.pem ssl/cert.pem
  ssl/openssl.cnf static/ssl/certs`;
/** OpenSSL looks authorities up in these, by hashed links. Servers' keys are often put there too. */
const CERTIFICATE_FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];
const ELSEWHERE = ['/sys/devices/system/cpu', '/var/cache/fontconfig', '/var/lib/ca-certificates'];

/** The folders of programs and libraries, and the links that stand for some of them (`/bin` to `usr/bin`). */
export function systemFolders(): { folders: string[]; links: Map<string, string> } {
  const present = SYSTEM_FOLDERS.filter(statOf);
  return {
    folders: present.filter((path) => !isLink(path)),
    links: new Map(present.filter(isLink).map((path) => [path, readlinkSync(path)])),
  };
}

export interface GuestUser {
  name: string;
  uid: number;
  gid: number;
  shell: string;
}

/** Adds the harmless parts of /etc, and files that know only this user and the loopback. */
export function addSystemSettings(layout: Layout, { name, uid, gid, shell }: GuestUser): void {
  showSystemSettings(layout);
  const files = {
    passwd: `${name}:x:${uid}:${gid}::${layout.home}:${shell}\nnobody:x:65534:65534::/:/bin/false\n`,
    group: `${name}:x:${gid}:\nnogroup:x:65534:\n`,
    hosts: HOSTS_FILE,
    'nsswitch.conf': 'passwd: files\ngroup: files\nhosts: files\n',
  };
  for (const [file, content] of Object.entries(files)) layout.addFile(`/etc/${file}`, content);
}

export function showSystemSettings(layout: Visibility): void {
  const shown = [
    ...entriesOf('/etc').flatMap(({ name }) => (ETC_NAMES.test(name) ? `/etc/${name}` : [])),
    ...ETC_PATHS.split(/\s+/).flatMap((pattern) => expand('/etc', pattern)),
    ...CERTIFICATE_FOLDERS,
    ...ELSEWHERE,
  ];
  for (const target of shown) {
    const source = realPath(target);
    if (source) layout.add({ source, target });
  }
  for (const folder of CERTIFICATE_FOLDERS) maskAllButCertificates(layout, folder);
}

/** Symlinks stay, since they can only lead to what is mounted anyway. `java` holds Debian's Java trust store. */
function maskAllButCertificates(layout: Visibility, folder: string): void {
  const real = realPath(folder);
  if (!real) return;
  for (const entry of entriesOf(real)) {
    if (entry.isSymbolicLink() || entry.name === 'java') continue;
    const text = entry.isFile() ? textOf(join(real, entry.name)) : '';
    if (!text.includes('CERTIFICATE-----') || text.includes('PRIVATE KEY')) layout.mask(join(real, entry.name));
  }
}
