/** The words after `go test`. */
export interface GoArguments {
  /** Those of Go's own flags that were given, without dashes. One that has no value is "true". */
  flags: Map<string, string>;
  packages: string[];
  /** The flags before the packages, and all that follows them. */
  leading: string[];
  trailing: string[];
  hasOwnCoverage: boolean;
}

const WITH_VALUE = new Set(
  `C asmflags bench benchtime blockprofile blockprofilerate buildmode compiler count covermode coverpkg coverprofile cpu
  cpuprofile exec fuzz fuzzminimizetime fuzztime gccgoflags gcflags installsuffix ldflags list memprofile memprofilerate
  mod modfile mutexprofile mutexprofilefraction o outputdir overlay p parallel pgo pkgdir run shuffle skip tags timeout
  toolexec trace vet`.split(/\s+/),
);
const WITHOUT_VALUE = new Set(
  `a artifacts asan benchmem buildvcs c cover failfast fullpath h help json linkshared modcacherw msan n race short
  trimpath v work x`.split(/\s+/),
);

export function parseArguments(words: string[], goFlags = ''): GoArguments {
  const parsed = split(words);
  const flags = new Map([...split(goFlags.split(' ')).flags, ...parsed.flags]);
  return { ...parsed, flags, hasOwnCoverage: [...flags.keys()].some((name) => name.startsWith('cover')) };
}

function split(words: string[]): Omit<GoArguments, 'hasOwnCoverage'> {
  const parsed: ReturnType<typeof split> = { flags: new Map(), packages: [], leading: [], trailing: [] };
  for (let at = 0; at < words.length; at++) {
    const word = words[at] ?? '';
    const [, name, value] = /^--?(?:test\.)?([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (name === 'args' || name === '') return { ...parsed, trailing: [...parsed.trailing, ...words.slice(at)] };
    if (name === undefined) {
      (parsed.trailing.length > 0 ? parsed.trailing : parsed.packages).push(word);
      continue;
    }
    const next = value === undefined && WITH_VALUE.has(name) ? words.slice(++at, at + 1) : [];
    const isKnown = WITH_VALUE.has(name) || WITHOUT_VALUE.has(name);
    if (isKnown && value !== 'false') parsed.flags.set(name, value ?? next[0] ?? 'true');
    // No package may follow a flag of the test's own.
    const isLeading = isKnown && parsed.packages.length + parsed.trailing.length === 0;
    (isLeading ? parsed.leading : parsed.trailing).push(word, ...next);
  }
  return parsed;
}
