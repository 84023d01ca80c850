// Reads sandbox-exec's arguments and answers what its profile allows. It knows the part of SBPL that Apple's,
// Chromium's, Codex's and sandbox-runtime's profiles show to exist, and refuses anything else.

const PATH = ['literal', 'subpath', 'regex', 'extension'];
const NAME = ['ipc-posix-name', 'ipc-posix-name-prefix'];
const SYSCTL = ['sysctl-name', 'sysctl-name-prefix'];
const allWith = (names, filters) => names.split(' ').map((name) => [name, filters]);
/** Each operation, with the filters that it takes. */
const OPERATIONS = new Map([
  ...allWith('default nvram* process-fork pseudo-tty', []),
  ...allWith('file-read* file-read-data file-read-metadata file-link file-clone process-exec', PATH),
  ...allWith('file-write* file-write-data file-write-create file-write-unlink', PATH),
  ...allWith('file-ioctl', [...PATH, 'ioctl-command']),
  ...allWith('signal process-info*', ['target']),
  ...allWith('sysctl-read sysctl-write', SYSCTL),
  ...allWith('mach-lookup', ['global-name']),
  ...allWith('ipc-posix-sem ipc-posix-shm ipc-posix-shm-read-data', NAME),
  ...allWith('system-socket', ['socket-domain']),
  ...allWith('system-fcntl', ['fcntl-command']),
  ...allWith('network-bind network-inbound network-outbound', ['local', 'remote']),
]);
/** `(deny default)` does not cover these. */
const OPEN_BY_DEFAULT = /^(process-info|nvram|file-link|file-clone|system-fcntl)/;

export function parseArguments(argv) {
  const params = new Map();
  let text;
  let at = 0;
  for (; argv[at]?.startsWith('-'); at += 2) {
    const [, name, value] = /^(\w+)=(.*)$/s.exec(argv[at + 1]) ?? [];
    if (argv[at] === '-p') text = argv[at + 1];
    else if (argv[at] === '-D' && name) params.set(name, value);
    else throw new Error(`illegal option ${argv[at]}`);
  }
  const [version, ...forms] = readForms(text ?? '');
  if (JSON.stringify(version) !== '["version",1]') throw new Error('no version specified');
  const paths = new Set();
  const rules = forms.map((form) => compileRule(form, params, paths));
  return {
    command: argv.slice(at),
    paths: [...paths],
    allows: (operation, subject = {}) => decide(rules, operation, subject),
  };
}

/** Lists are arrays, symbols strings, and strings `{ text }`. */
function readForms(source) {
  const stack = [[]];
  for (const [token] of source.matchAll(/;.*|#"[^"]*"|"(?:[^"\\]|\\.)*"|[()]|[^\s()]+/g)) {
    if (token === '(') stack.push([]);
    else if (token === ')') {
      const list = stack.pop();
      if (stack.length === 0) throw new Error('unexpected )');
      stack.at(-1).push(list);
    } else if (token.startsWith('#"')) stack.at(-1).push({ text: token.slice(2, -1) });
    else if (token.startsWith('"')) stack.at(-1).push({ text: JSON.parse(token) });
    else if (!token.startsWith(';')) stack.at(-1).push(/^\d+$/.test(token) ? Number(token) : token);
  }
  if (stack.length > 1) throw new Error('missing )');
  return stack[0];
}

function compileRule([action, ...rest], params, paths) {
  if (action !== 'allow' && action !== 'deny') throw new Error(`unbound variable: ${action}`);
  const operations = rest.filter((item) => !Array.isArray(item));
  for (const name of operations) if (!OPERATIONS.has(name)) throw new Error(`unbound variable: ${name}`);

  const textOf = (value) => {
    const text = value?.[0] === 'param' ? params.get(value[1].text) : value?.text;
    if (typeof text !== 'string') throw new Error(`invalid data type; expected pattern, got ${JSON.stringify(value)}`);
    return text;
  };
  const pathOf = (value) => {
    const path = textOf(value);
    if (!path.startsWith('/') || (path !== '/' && path.endsWith('/'))) throw new Error(`not a canonical path: ${path}`);
    paths.add(path);
    return path;
  };
  const oneOf = (value, known) => {
    if (!known.includes(value)) throw new Error(`unbound variable: ${value}`);
    return value;
  };
  const compile = ([name, ...args]) => {
    const anyOf = (values, matches) => (subject) => values.some((value) => matches(subject, value));
    switch (name) {
      case 'literal':
        return anyOf(args.map(pathOf), ({ path }, value) => path === value);
      case 'subpath':
        return anyOf(args.map(pathOf), ({ path }, value) => `${path}/`.startsWith(`${value}/`));
      case 'regex':
        return anyOf(args.map(textOf), ({ path = '' }, value) => new RegExp(value).test(path));
      case 'extension':
        return anyOf(args.map(textOf), ({ extension }, value) => extension === value);
      case 'target':
        oneOf(args[0], ['self', 'same-sandbox', 'others']);
        return ({ target }) => target === args[0];
      case 'socket-domain':
        oneOf(args[0], ['AF_UNIX', 'AF_SYSTEM']);
        return ({ domain }) => domain === args[0];
      case 'ioctl-command':
      case 'fcntl-command':
        return anyOf(args, ({ command }, value) => command === value);
      case 'local':
      case 'remote': {
        const kind = oneOf(args[0], ['tcp', 'udp', 'ip', 'unix-socket']);
        if (kind === 'unix-socket') return compile(args[1]);
        const [, host, port] = /^(localhost|\*):(\d+|\*)$/.exec(textOf(args[1])) ?? [];
        if (!host) throw new Error('host must be * or localhost in network address');
        return ({ protocol, [name]: end }) =>
          !!end &&
          [protocol, 'ip'].includes(kind) &&
          ['*', end.host].includes(host) &&
          ['*', `${end.port}`].includes(port);
      }
      default:
        return anyOf(args.map(textOf), (subject, value) =>
          name.endsWith('-prefix') ? subject.name?.startsWith(value) : subject.name === value,
        );
    }
  };
  const checked = (filter) => {
    const [name, ...args] = filter;
    if (name === 'require-all') {
      const parts = args.map(checked);
      return (subject) => parts.every((part) => part(subject));
    }
    for (const operation of operations)
      if (!OPERATIONS.get(operation).includes(name)) throw new Error(`${name} is not a filter of ${operation}`);
    return compile(filter);
  };
  return { isAllow: action === 'allow', operations, filters: rest.filter(Array.isArray).map(checked) };
}

/** The operation's own rules come before its family's. In each, the last filter that matches wins over a rule with none. */
function decide(rules, operation, subject) {
  const families = [...OPERATIONS.keys()].filter(
    (name) => name !== operation && operation.startsWith(name.replace('*', '')),
  );
  for (const name of [operation, ...families, ...(OPEN_BY_DEFAULT.test(operation) ? [] : ['default'])]) {
    const own = rules.filter(({ operations }) => operations.includes(name));
    const rule =
      own.findLast(({ filters }) => filters.some((matches) => matches(subject))) ??
      own.findLast(({ filters }) => filters.length === 0);
    if (rule) return rule.isAllow;
  }
  return true;
}
