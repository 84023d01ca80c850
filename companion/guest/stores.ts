import { existsSync } from 'node:fs';
import { userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import type { StoreName, storeMethods } from '../protocol/guest/stores';
import type { Handlers } from '../protocol/link/methods';
import type { GuestContext } from './context';

/**
 * An image may point a package manager outside the home folder, and Java reads its home from /etc/passwd.
 * Each is redirected to the prefilled store, unless the image has its own packages or settings there.
 */
export function storeHandlers({ env }: GuestContext): Handlers<typeof storeMethods> {
  return {
    'stores.use'({ stores, fixed }) {
      const home = env.HOME ?? '/';
      const isUnused = (dir: string | undefined, usual: string, ...marks: string[]): boolean =>
        !!dir && dir !== join(home, usual) && !marks.some((mark) => existsSync(join(dir, mark)));
      const use = (name: StoreName, variable: string, value: string): void => {
        if (stores.includes(name) && !fixed.includes(variable)) env[variable] = value;
      };
      if (isUnused(env.CARGO_HOME, '.cargo', 'registry', 'config.toml'))
        use('cargo', 'CARGO_HOME', join(home, '.cargo'));
      const modules = env.GOMODCACHE || (env.GOPATH && join(env.GOPATH.split(delimiter)[0]!, 'pkg/mod'));
      if (isUnused(modules, 'go/pkg/mod', 'cache')) use('go', 'GOMODCACHE', join(home, 'go/pkg/mod'));
      if (isUnused(env.GRADLE_USER_HOME || join(javaHome(), '.gradle'), '.gradle', 'caches/modules-2'))
        use('gradle', 'GRADLE_USER_HOME', join(home, '.gradle'));
      if (isUnused(join(javaHome(), '.m2'), '.m2', 'repository', 'settings.xml') && stores.includes('maven'))
        env.MAVEN_OPTS = `-Dmaven.repo.local=${join(home, '.m2/repository')} ${env.MAVEN_OPTS ?? ''}`.trim();
      return {};
    },
  };
}

export function javaHome(): string {
  try {
    return userInfo().homedir;
  } catch {
    // The user has no entry in /etc/passwd.
    return '?';
  }
}
