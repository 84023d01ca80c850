import { join } from 'node:path';
import { isSafePath } from '../../protocol/files/paths';
import { pathFolders } from '../../system/programs';
import { Git } from '../git/git';
import { folderOf, namesIn, textOf, textsOf } from './reading';
import type { Selection, StorePart, StoreRequest } from './types';

const MANIFESTS = /(pyproject\.toml|setup\.(py|cfg)|Pipfile|tox\.ini|\.txt)$/;
const SEARCH_MS = 5000;

interface Distribution {
  name: string;
  folder: string;
  files: string[];
}

/** Of what `pip install --user` has installed, the packages that the project names or imports, and what they need. */
export async function selectPython(request: StoreRequest): Promise<Selection> {
  const { env, home } = request;
  const userBase = folderOf(request, 'PYTHONUSERBASE', '.local');
  const selection: Selection = { parts: [], written: {}, gaps: [] };
  // An environment does not look there. And programs on PATH are a toolchain, which is shown with its libraries.
  if (env.VIRTUAL_ENV || (userBase === join(home, '.local') && pathFolders(env).includes(join(userBase, 'bin'))))
    return selection;
  const pythons = (await namesIn(join(userBase, 'lib'))).filter((name) => name.startsWith('python'));
  const imports = pythons.length > 0 ? await importsOf(request) : new Set<string>();
  if (imports.size === 0) return selection;
  const named = new Set(textsOf(request, MANIFESTS).flatMap((text) => text.match(/[\w.-]+/g)?.map(normalName) ?? []));
  for (const python of pythons) {
    const folder = `lib/${python}/site-packages`;
    selection.parts.push({ ...(await choose(join(userBase, folder), named, imports)), to: `.local/${folder}` });
  }
  return selection;
}

async function choose(from: string, named: Set<string>, imports: Set<string>): Promise<Omit<StorePart, 'to'>> {
  const installed: Distribution[] = [];
  for (const folder of (await namesIn(from)).filter((name) => name.endsWith('.dist-info'))) {
    const record = await textOf(join(from, folder, 'RECORD'));
    const files = record.split(/\r?\n/).map((line) => line.replace(/,[^,]*,[^,]*$/, '').replace(/^"|"$/g, ''));
    // The one left out holds the address that it was installed from.
    const kept = files.filter((path) => !path.endsWith('/direct_url.json') && isSafePath(path));
    installed.push({ name: normalName(folder.split('-', 1)[0]!), folder, files: kept });
  }
  const isImported = ({ files }: Distribution): boolean => files.some((path) => imports.has(path.split(/[./]/, 1)[0]!));
  const chosen = new Set(
    installed.filter((one) => named.has(one.name) || /^pytest(-|$)/.test(one.name) || isImported(one)),
  );
  for (const { folder } of chosen) {
    for (const [, name] of (await textOf(join(from, folder, 'METADATA'))).matchAll(/^Requires-Dist: *([\w.-]+)/gm))
      for (const one of installed) if (one.name === normalName(name!)) chosen.add(one);
  }
  return { from, files: [...chosen].flatMap(({ files }) => files) };
}

/** The top modules that the project's own files import. */
async function importsOf({ root, env }: StoreRequest): Promise<Set<string>> {
  const pattern = '^[[:space:]]*(import|from)[[:space:]]';
  const args = [
    'grep',
    '--no-index',
    '--exclude-standard',
    '--no-line-number',
    '--no-color',
    '-hIE',
    pattern,
    '--',
    '*.py',
  ];
  const lines = (await Git.at(root, env).attempt(args, { timeoutMs: SEARCH_MS })).stdout.toString();
  const lists = [...lines.matchAll(/^\s*(?:from\s+(\w+)|import\s+([^#;\n]+))/gm)].map(([, one, many]) => one ?? many!);
  return new Set(lists.flatMap((list) => list.split(',').flatMap((item) => /\w+/.exec(item) ?? [])));
}

function normalName(name: string): string {
  return name.toLowerCase().replace(/[-_.]+/g, '-');
}
