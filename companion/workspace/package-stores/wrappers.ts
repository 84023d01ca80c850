import { join } from 'node:path';
import { isPlainName, namesIn, textsOf } from './reading';
import type { StorePart, StoreRequest } from './types';

/** An `-all` download of Gradle has some 20,000 such files. */
const UNUSED = ['docs', 'src', 'samples', 'init.d'];

/** The Maven or Gradle that `mvnw` or `gradlew` has downloaded for this project. */
export async function wrapperDownloads(
  request: StoreRequest,
  tool: 'maven' | 'gradle',
  toolHome: string,
): Promise<StorePart> {
  const from = join(toolHome, 'wrapper/dists');
  const names = textsOf(request, new RegExp(`${tool}-wrapper\\.properties$`)).flatMap((text) => {
    const name = /^\s*distributionUrl\s*[=:].*\/([^/\s]+)\.(?:zip|tar\.gz)\s*$/m.exec(text)?.[1];
    return name && isPlainName(name) ? [name, name.replace(/-bin$/, '')] : [];
  });
  const folders: string[] = [];
  for (const name of new Set(names)) {
    for (const download of (await namesIn(join(from, name))).map((hash) => `${name}/${hash}`)) {
      for (const entry of (await namesIn(join(from, download))).filter((entry) => !/\.(zip|part|lck)$/.test(entry))) {
        const inner = await namesIn(join(from, download, entry));
        const kept = inner.filter((part) => !UNUSED.includes(part)).map((part) => `${download}/${entry}/${part}`);
        folders.push(...(inner.includes('bin') ? kept : [`${download}/${entry}`]));
      }
    }
  }
  return { from, to: `${tool === 'maven' ? '.m2' : '.gradle'}/wrapper/dists`, folders };
}
