// Turns V8's ranges in the text that it ran into lines of the project's source files.
import { eachMapping, TraceMap } from '@jridgewell/trace-mapping';
import type { Profiler } from 'inspector';
import { dirname, join, resolve } from 'path';
import { pathToFileURL } from 'url';
import { withSlashes } from '../../../relative-path';
import { guarded, inProject, isBuildOutput, readFileSync, root, settings, write } from '../log';

/** For each line that has code, whether any of it ran. */
type Lines = Map<number, boolean>;

/** Jest and Vitest put this before a module's first line, and their source maps do not count it. */
const WRAPPER = /^(\(\{"Object\.<anonymous>":function\([^)]*\)\{|'use strict';async \([^)]*\)=>\{\{)/;
const MAP_COMMENT = /\/\/[#@] sourceMappingURL=(\S+)/g;
/** A bracket or a comma often lies outside the range of the code that it ends. */
const CODE = /[^\s()[\]{};,]/;

const wanted = new Set(settings.coverageOf);
const textsThatRan = new Map<string, string>();
const builtFrom = new Map<string, string[]>();
/** False in a runner whose tests run where they cannot be seen, such as in a browser. */
export let hasSeenProject = false;

export function reportScripts(scripts: Profiler.ScriptCoverage[], sourceOf: (id: string) => string | undefined): void {
  for (const script of scripts) {
    const file =
      /^(file:|\/|[A-Za-z]:[\\/])/.test(script.url) && guarded(() => inProject(script.url.replace(/\?.*/, '')));
    if (!file) continue;
    hasSeenProject ||= wanted.has(file) || !/\.config\.|rc\.\w+$/.test(file);
    const origins = wanted.has(file) ? [file] : wantedSourcesOf(file);
    if (origins.length === 0) continue;
    const found = guarded(() => linesOf(script, file, sourceOf));
    for (const origin of origins) {
      const lines = found?.get(origin);
      const having = (ran: boolean): number[] => [...(lines ?? [])].filter((one) => one[1] === ran).map(([at]) => at);
      if (lines) write({ type: 'lines', file: origin, ran: having(true), missed: having(false) });
      else write({ type: 'unmeasured', file: origin });
    }
  }
}

function wantedSourcesOf(file: string): string[] {
  let sources = builtFrom.get(file);
  if (sources) return sources;
  const map = guarded(() => sourceMapOf(readFileSync(join(root, file), 'utf8'), file));
  if (!map && isBuildOutput(file)) write({ type: 'unmappedBuild', folder: dirname(file) });
  sources = (map?.resolvedSources ?? []).map((url) => sourceFile(url) ?? '').filter((source) => wanted.has(source));
  builtFrom.set(file, sources);
  return sources;
}

function linesOf(
  script: Profiler.ScriptCoverage,
  file: string,
  sourceOf: (id: string) => string | undefined,
): Map<string, Lines> | undefined {
  const onDisk = readFileSync(join(root, file), 'utf8');
  // Asking V8 for the text is slow in a large process, and Jest loads a module anew for each test file.
  const length = script.functions[0]?.ranges[0]?.endOffset;
  const text = [onDisk, textsThatRan.get(file)].find((known) => known?.length === length) ?? sourceOf(script.scriptId);
  if (text === undefined) return undefined;
  textsThatRan.set(file, text);
  const ran = new Uint8Array(text.length);
  // Outer ranges come first.
  for (const { ranges } of script.functions) {
    for (const { startOffset, endOffset, count } of ranges) ran.fill(count > 0 ? 1 : 0, startOffset, endOffset);
  }
  const start = wanted.has(file) ? offsetIn(text, onDisk) : -1;
  if (start >= 0) return new Map([[file, plainLines(text, start, ran)]]);
  const map = sourceMapOf(text, file) ?? vitestSourceMapOf(text, file);
  return map && mappedLines(text, map, ran);
}

/** Where a file's lines begin in the text that ran, if they have kept their places. Node turns types into spaces. */
function offsetIn(text: string, onDisk: string): number {
  const source = onDisk.replace(/^\uFEFF/, '');
  const start = text.indexOf(source);
  if (start >= 0) return start;
  const lines = text.split('\n');
  return source.split('\n').every((line, index) => line.length === lines[index]?.length) ? 0 : -1;
}

function plainLines(text: string, start: number, ran: Uint8Array): Lines {
  const lines: Lines = new Map();
  for (let at = start, line = 1; at < text.length; at++) {
    if (text[at] === '\n') line++;
    else if (!lines.get(line) && CODE.test(text[at] ?? '')) lines.set(line, ran[at] === 1);
  }
  return lines;
}

function mappedLines(text: string, map: TraceMap, ran: Uint8Array): Map<string, Lines> {
  const lineStarts = [WRAPPER.exec(text)?.[0].length ?? 0];
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) lineStarts.push(at + 1);
  const bySource = new Map(map.resolvedSources.map((url): [string, Lines] => [url, new Map<number, boolean>()]));
  eachMapping(map, ({ source, originalLine, generatedLine, generatedColumn }) => {
    const lines = source === null ? undefined : bySource.get(source);
    const at = (lineStarts[generatedLine - 1] ?? text.length) + generatedColumn;
    if (!lines || originalLine === null || lines.get(originalLine) || !CODE.test(text[at] ?? '')) return;
    lines.set(originalLine, ran[at] === 1);
  });
  return new Map([...bySource].map(([url, lines]) => [sourceFile(url) ?? '', lines]));
}

function sourceMapOf(text: string, file: string): TraceMap | undefined {
  const link = [...text.matchAll(MAP_COMMENT)].pop()?.[1];
  if (!link) return undefined;
  const isInline = link.startsWith('data:');
  const path = isInline ? join(root, file) : resolve(root, dirname(file), decodeURIComponent(link));
  const json = isInline ? Buffer.from(link.slice(link.indexOf(',') + 1), 'base64') : readFileSync(path);
  return new TraceMap(json.toString(), pathToFileURL(path).href);
}

/** From version 5, Vitest keeps a module's map beside its code. */
function vitestSourceMapOf(text: string, file: string): TraceMap | undefined {
  type Modules = { getModulesByFile(path: string): Iterable<{ meta?: { code?: string; sourceMap?: string } }> };
  const worker = (globalThis as { __vitest_worker__?: { evaluatedModules: Modules } }).__vitest_worker__;
  const modules = [...(worker?.evaluatedModules.getModulesByFile(withSlashes(join(root, file))) ?? [])];
  const json = modules.find(({ meta }) => meta?.code && text.includes(meta.code))?.meta?.sourceMap;
  return json ? new TraceMap(json, pathToFileURL(join(root, file)).href) : undefined;
}

const sourceFile = (url: string): string | undefined => guarded(() => inProject(url));
