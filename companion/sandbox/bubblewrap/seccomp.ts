// A classic BPF program for seccomp. It refuses the kernel interfaces that no build or test needs and that escapes
// have used. It is defence in depth, behind the namespaces and the dropped capabilities.

type Numbers = [x64: number, arm64: number];

const REFUSED: Record<string, Numbers> = {
  add_key: [248, 217],
  request_key: [249, 218],
  keyctl: [250, 219],
  bpf: [321, 280],
  perf_event_open: [298, 241],
  userfaultfd: [323, 282],
  syslog: [103, 116],
  acct: [163, 89],
  quotactl: [179, 60],
  swapon: [167, 224],
  swapoff: [168, 225],
  reboot: [169, 142],
  kexec_load: [246, 104],
  kexec_file_load: [320, 294],
  init_module: [175, 105],
  finit_module: [313, 273],
  delete_module: [176, 106],
  open_by_handle_at: [304, 265],
  setns: [308, 268],
  mount: [165, 40],
  umount2: [166, 39],
  pivot_root: [155, 41],
  open_tree: [428, 428],
  move_mount: [429, 429],
  fsopen: [430, 430],
  fsconfig: [431, 431],
  fsmount: [432, 432],
  fspick: [433, 433],
  mount_setattr: [442, 442],
};

/** A filter cannot inspect these calls' arguments. ENOSYS makes programs fall back to the older calls. */
const ABSENT: Record<string, Numbers> = {
  clone3: [435, 435],
  io_uring_setup: [425, 425],
  io_uring_enter: [426, 426],
  io_uring_register: [427, 427],
};

const CLONE: Numbers = [56, 220];
const UNSHARE: Numbers = [272, 97];
const IOCTL: Numbers = [16, 29];
const SOCKET: Numbers = [41, 198];

const CLONE_NEWUSER = 0x10000000;
/** TIOCSTI and TIOCLINUX put keystrokes into a terminal. */
const TYPING_IOCTLS = [0x5412, 0x541c];
/** Unix, IPv4, IPv6 and netlink. A network namespace does not confine others, such as vsock. */
const SOCKET_FAMILIES = [1, 2, 10, 16];
const X32_CALLS = 0x40000000;

const ARCHITECTURES: Record<string, { column: 0 | 1; audit: number }> = {
  x64: { column: 0, audit: 0xc000003e },
  arm64: { column: 1, audit: 0xc00000b7 },
};

type Instruction = [code: number, skipIfTrue: number, skipIfFalse: number, operand: number];

const [EQUALS, AT_LEAST, HAS_BITS] = [0x15, 0x35, 0x45];
const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const loadArgument = (index: number): Instruction => load(16 + 8 * index);
const answer = (action: number): Instruction => [0x06, 0, 0, action];
const when = (test: number, operand: number, ...then: Instruction[]): Instruction[] => [
  [test, 0, then.length, operand],
  ...then,
];

const ALLOW = answer(0x7fff0000);
const EPERM = answer(0x50000 + 1);
const ENOSYS = answer(0x50000 + 38);
const EAFNOSUPPORT = answer(0x50000 + 97);

/** Undefined for a processor whose call numbers are not listed. */
export function seccompFilter(arch: string): Buffer | undefined {
  const architecture = ARCHITECTURES[arch];
  if (!architecture) return undefined;
  const on = (call: Numbers, ...then: Instruction[]): Instruction[] => when(EQUALS, call[architecture.column], ...then);
  const noUserNamespace = [loadArgument(0), ...when(HAS_BITS, CLONE_NEWUSER, EPERM), ALLOW];
  const program: Instruction[] = [
    // Another calling convention has other numbers, so none of its calls pass.
    load(4),
    [EQUALS, 1, 0, architecture.audit],
    ENOSYS,
    load(0),
    ...when(AT_LEAST, X32_CALLS, ENOSYS),
    ...on(IOCTL, loadArgument(1), ...TYPING_IOCTLS.flatMap((request) => when(EQUALS, request, EPERM)), ALLOW),
    ...on(SOCKET, loadArgument(0), ...SOCKET_FAMILIES.flatMap((family) => when(EQUALS, family, ALLOW)), EAFNOSUPPORT),
    ...on(CLONE, ...noUserNamespace),
    ...on(UNSHARE, ...noUserNamespace),
    ...Object.values(REFUSED).flatMap((call) => on(call, EPERM)),
    ...Object.values(ABSENT).flatMap((call) => on(call, ENOSYS)),
    ALLOW,
  ];
  const bytes = Buffer.alloc(program.length * 8);
  program.forEach(([code, skipIfTrue, skipIfFalse, operand], index) => {
    bytes.writeUInt16LE(code, index * 8);
    bytes.writeUInt8(skipIfTrue, index * 8 + 2);
    bytes.writeUInt8(skipIfFalse, index * 8 + 3);
    bytes.writeUInt32LE(operand, index * 8 + 4);
  });
  return bytes;
}
