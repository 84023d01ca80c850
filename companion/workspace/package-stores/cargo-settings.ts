import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isPlainName, tableOf, textOf } from './reading';
import type { StorePart, StoreRequest } from './types';

const SOURCE_KEYS = ['replace-with', 'registry', 'git', 'branch', 'tag', 'rev'];
const FOLDER_KEYS = ['directory', 'local-registry'];

type Table = Record<string, unknown>;

/** A file that Cargo would refuse names nothing. */
export async function readToml(text: string): Promise<Table> {
  const { parse } = await import('smol-toml');
  try {
    return parse(text, { integersAsBigInt: 'asNeeded' });
  } catch {
    return {};
  }
}

/**
 * Of the settings outside the project, only where crates come from, since Cargo finds a store by its registry's address.
 * Each folder that stands in for a registry gets a place in the sandbox's home.
 */
export async function readCargoSettings(
  { root, env }: StoreRequest,
  cargoHome: string,
): Promise<{ text: string; folders: StorePart[] }> {
  const dirs = [cargoHome];
  for (let dir = root; dir !== dirname(dir); dir = dirname(dir)) dirs.splice(1, 0, join(dirname(dir), '.cargo'));
  const kept = { source: {} as Record<string, Table>, registries: {} as Record<string, Table>, net: {} as Table };
  const folders = new Map<string, StorePart>();
  // The nearest to the project comes last, and wins.
  for (const dir of dirs) {
    const settings = await readToml(
      await textOf(join(dir, existsSync(join(dir, 'config')) ? 'config' : 'config.toml')),
    );
    for (const [name, source] of Object.entries(tableOf(settings.source)).filter(([name]) => name !== '__proto__')) {
      const own: Table = (kept.source[name] = { ...kept.source[name], ...addressesIn(source, SOURCE_KEYS) });
      for (const [key, path] of Object.entries(addressesIn(source, FOLDER_KEYS))) {
        if (!isPlainName(name)) continue;
        own[key] = `.cargo/sources/${name}`;
        folders.set(name, { from: resolve(dir, '..', path), to: `.cargo/sources/${name}` });
      }
    }
    for (const [name, registry] of Object.entries(tableOf(settings.registries)))
      kept.registries[name] = { ...kept.registries[name], ...addressesIn(registry, ['index', 'protocol']) };
    if (tableOf(settings.net).offline === true) kept.net.offline = true;
  }
  for (const [variable, index] of Object.entries(env)) {
    const name = /^CARGO_REGISTRIES_(\w+)_INDEX$/.exec(variable)?.[1]?.toLowerCase();
    // The variable does not tell a hyphen from an underscore.
    for (const one of name ? [name, name.replaceAll('_', '-')] : [])
      kept.registries[one] = addressesIn({ index }, ['index']);
  }
  if (env.CARGO_NET_OFFLINE === 'true') kept.net.offline = true;
  const tables = Object.entries(kept).filter(([, table]) => Object.keys(table).length > 0);
  const { stringify } = await import('smol-toml');
  return { text: tables.length > 0 ? stringify(Object.fromEntries(tables)) : '', folders: [...folders.values()] };
}

/** Without the user name and password that a web address may hold. */
function addressesIn(table: unknown, keys: string[]): Record<string, string> {
  return Object.fromEntries(
    Object.entries(tableOf(table)).flatMap(([key, value]) =>
      keys.includes(key) && typeof value === 'string' ? [[key, value.replace(/(https?:\/\/)[^/]*@/, '$1')]] : [],
    ),
  );
}
