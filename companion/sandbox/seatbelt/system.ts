// What any program needs of macOS, and the temporary folders that the system gives a sandbox.
import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Environment } from '../../protocol/shapes';
import { removeTree } from '../../system/remove';
import { AsyncMemo } from '../async-memo';
import { HELPER_FILES } from '../helper-process';
import { expand, realPath } from '../paths';
import { runProgram } from '../run-program';
import { showSystemSettings, systemFolders } from '../toolchains/system-folders';
import type { SandboxHost } from '../types';
import type { Grants } from './grants';

/** Not all of /System, whose Volumes/Data is the whole disk, and not all of /Library, which has keychains and logs. */
const SYSTEM_PATHS = `System/Library System/Cryptexes System/iOSSupport System/Volumes/Preboot/Cryptexes
  Library/Apple Library/Developer/CommandLineTools Library/Developer/PrivateFrameworks Library/Developer/Toolchains
  Library/Fonts Library/Frameworks Library/Java Library/Perl Library/Python Library/Ruby
  Library/Preferences/Logging Library/Preferences/com.apple.dt.Xcode.plist Applications/Xcode*.app opt/homebrew
  var/db/DarwinDirectory/local/recordStore.data
  var/db/dyld var/db/oah var/db/timezone var/db/xcode_select_link var/select/developer_dir var/select/sh
  etc/bashrc etc/group etc/hosts etc/nsswitch.conf etc/passwd etc/paths etc/paths.d etc/profile etc/zprofile etc/zshrc`;
/** Homebrew keeps its databases' files here. */
const SERVICE_DATA = ['/opt/homebrew/var', '/usr/local/var'];

export function allowSystem(grants: Grants, { distDir }: SandboxHost): void {
  const { folders, links } = systemFolders();
  const named = SYSTEM_PATHS.split(/\s+/).flatMap((pattern) => expand('/', pattern));
  for (const path of [...folders, ...links.keys(), ...named]) grants.allow(path, 'read');
  for (const path of SERVICE_DATA) grants.mask(path);
  showSystemSettings(grants);
  const helperFiles = HELPER_FILES.map((name) => join(distDir, name));
  for (const path of [...helperFiles, ...ownNodeFiles()]) grants.allow(path, 'read');
}

/** An editor's executable needs its whole application, and a Node that is not static the libraries in `../lib`. */
function ownNodeFiles(): string[] {
  const node = realPath(process.execPath) ?? process.execPath;
  if (process.versions.electron) return [process.execPath, /^.*?\.app(?=\/)/.exec(node)?.[0] ?? dirname(node)];
  return [process.execPath, ...expand(join(node, '../../lib'), '*.dylib')];
}

const userFolders = new AsyncMemo<string[]>();

/**
 * `mktemp`, `xcrun` and the compilers ignore TMPDIR, and ask the system for the user's temporary and cache folders.
 * Those are shared with all of the user's programs. DIRHELPER_USER_DIR_SUFFIX makes it answer with a folder in each.
 */
export class TemporaryFolders {
  /** Short, since a socket's path may have only 104 bytes. */
  private readonly name: string;

  constructor({ homeId }: SandboxHost, id: string) {
    this.name = `porch-${createHash('sha256').update(`${homeId}/${id}`).digest('hex').slice(0, 10)}`;
  }

  async create(): Promise<{ folders: string[]; env: Environment }> {
    await this.remove();
    const folders = await this.paths();
    for (const folder of folders) await mkdir(folder, { mode: 0o700 });
    return { folders, env: { TMPDIR: folders[0]!, DIRHELPER_USER_DIR_SUFFIX: this.name } };
  }

  async remove(): Promise<void> {
    for (const folder of await this.paths()) await removeTree(folder);
  }

  private async paths(): Promise<string[]> {
    const parents = await userFolders.get('', async () => {
      const names = ['DARWIN_USER_TEMP_DIR', 'DARWIN_USER_CACHE_DIR', 'DARWIN_USER_DIR'];
      const answers = await Promise.all(names.map((name) => runProgram(['/usr/bin/getconf', name], { env: {} })));
      return answers.every(({ ok }) => ok) ? answers.map(({ stdout }) => stdout.trim()) : [tmpdir()];
    });
    return parents.map((parent) => join(parent, this.name));
  }
}
