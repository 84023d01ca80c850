// ESLint rules about which file may import which. Imports of types count: they tie files together for a reader too.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import ts from 'typescript';

const ROOT = resolve(import.meta.dirname, '../..');

function resolveImport(file, specifier) {
  if (!specifier?.startsWith('.')) return undefined;
  const path = resolve(dirname(file), specifier);
  return ['.ts', '.tsx', '/index.ts'].map((ending) => path + ending).find(existsSync);
}

/** Calls `check` with each of the project's own files that the linted one imports. */
function onEachImport(context, check) {
  const visit = ({ source }) => {
    const target = resolveImport(context.filename, source?.value);
    const message = target && check(target);
    if (message) context.report({ node: source, message });
  };
  return {
    ImportDeclaration: visit,
    ImportExpression: visit,
    ExportNamedDeclaration: visit,
    ExportAllDeclaration: visit,
  };
}

const folderOf = (file) => /^(?:companion\/)?([^/]+)\//.exec(relative(ROOT, file))?.[1];

/** `mayImport` lists, for each folder, the others that it may import. */
export const layers = (mayImport) => ({
  create: (context) =>
    onEachImport(context, (target) => {
      const [from, to] = [context.filename, target].map(folderOf);
      const isAllowed = from === to || mayImport[from]?.includes(to);
      return isAllowed ? undefined : `${from} may not import ${to}. See docs/architecture.md.`;
    }),
});

const parsed = new Map();

function importsOf(file) {
  const { mtimeMs } = statSync(file);
  if (parsed.get(file)?.mtimeMs !== mtimeMs) {
    const { importedFiles } = ts.preProcessFile(readFileSync(file, 'utf8'));
    parsed.set(file, { mtimeMs, files: importedFiles.flatMap(({ fileName }) => resolveImport(file, fileName) ?? []) });
  }
  return parsed.get(file).files;
}

/** The shortest chain of imports from one file to another. */
function chain(from, to) {
  const chains = new Map([[from, [from]]]);
  for (const [file, steps] of chains) {
    if (file === to) return steps;
    for (const next of importsOf(file)) if (!chains.has(next)) chains.set(next, [...steps, next]);
  }
  return undefined;
}

// The published no-cycle rules skip imports of types.
export const noCycles = {
  create: (context) =>
    onEachImport(context, (target) => {
      const steps = chain(target, context.filename)?.map((file) => relative(ROOT, file));
      return steps && `This import makes a cycle: ${steps.join(' → ')}. Move what they share to a file of its own.`;
    }),
};
