import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** The program that starts the helper's own Node. In an image, that is the launcher beside its bundle. */
export function helperNode(): string {
  const launcher = join(__dirname, 'node');
  return existsSync(launcher) ? launcher : process.execPath;
}
