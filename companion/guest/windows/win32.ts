// The calls of Windows that Node has no form of. Structures are buffers, laid out as on x64.
import { join } from 'node:path';
import type Koffi from 'koffi';

export type Handle = number;

export const INVALID_HANDLE = -1;
export const WAIT_TIMEOUT = 258;

const loaded = { exports: {} };
process.dlopen(loaded, join(__dirname, 'prebuilds', 'win32-x64', 'koffi.node'));
const koffi = loaded.exports as typeof Koffi;
const kernel32 = koffi.load('kernel32.dll');
koffi.alias('HANDLE', 'intptr_t');

type Call<Args extends unknown[]> = ((...args: Args) => number) & {
  /** On a thread of Node's pool. */
  async(...args: [...Args, (error: unknown, result: number) => void]): void;
};
/** A buffer, or null for none. */
type Pointer = Buffer | null;

function declare<Args extends unknown[]>(prototype: string, library = kernel32): Call<Args> {
  return library.func(prototype) as unknown as Call<Args>;
}

export const GetLastError = declare<[]>('uint32 GetLastError()');
export const CloseHandle = declare<[Handle]>('int CloseHandle(HANDLE)');
export const WaitForSingleObject = declare<[Handle, ms: number]>('uint32 WaitForSingleObject(HANDLE, uint32)');
export const CreateEvent = declare<[Pointer, isManual: number, isSet: number, Pointer]>(
  'HANDLE CreateEventW(void *, int, int, void *)',
);
export const SetConsoleCtrlHandler = declare<[Pointer, add: number]>('int SetConsoleCtrlHandler(void *, int)');
export const SetSystemTime = declare<[Buffer]>('int SetSystemTime(void *)');

export const CreateFile = declare<
  [path: string, access: number, share: number, Pointer, disposition: number, flags: number, Pointer]
>('HANDLE CreateFileW(str16, uint32, uint32, void *, uint32, uint32, void *)');
type Transfer = [Handle, data: Buffer, size: number, Pointer, overlapped: Buffer];
export const ReadFile = declare<Transfer>('int ReadFile(HANDLE, void *, uint32, void *, void *)');
export const WriteFile = declare<Transfer>('int WriteFile(HANDLE, void *, uint32, void *, void *)');
export const GetOverlappedResult = declare<[Handle, overlapped: Buffer, count: Buffer, wait: number]>(
  'int GetOverlappedResult(HANDLE, void *, void *, int)',
);

export const CreatePseudoConsole = declare<[size: number, input: Handle, output: Handle, flags: number, out: Buffer]>(
  'int CreatePseudoConsole(uint32, HANDLE, HANDLE, uint32, void *)',
);
export const ResizePseudoConsole = declare<[Handle, size: number]>('int ResizePseudoConsole(HANDLE, uint32)');
export const ClosePseudoConsole = declare<[Handle]>('void ClosePseudoConsole(HANDLE)');

export const InitializeProcThreadAttributeList = declare<[list: Pointer, count: number, flags: 0, size: Buffer]>(
  'int InitializeProcThreadAttributeList(void *, uint32, uint32, void *)',
);
export const UpdateProcThreadAttribute = declare<
  [list: Buffer, flags: 0, attribute: number, value: Handle, size: number, Pointer, Pointer]
>('int UpdateProcThreadAttribute(void *, uint32, size_t, HANDLE, size_t, void *, void *)');
export const DeleteProcThreadAttributeList = declare<[list: Buffer]>('void DeleteProcThreadAttributeList(void *)');
export const CreateProcess = declare<
  [Pointer, line: Buffer, Pointer, Pointer, inherit: 0, flags: number, Pointer, Pointer, startup: Buffer, out: Buffer]
>('int CreateProcessW(void *, void *, void *, void *, int, uint32, void *, void *, void *, void *)');
export const OpenProcess = declare<[access: number, inherit: 0, pid: number]>(
  'HANDLE OpenProcess(uint32, int, uint32)',
);
export const ResumeThread = declare<[Handle]>('int ResumeThread(HANDLE)');
export const TerminateProcess = declare<[Handle, code: number]>('int TerminateProcess(HANDLE, uint32)');
export const GetExitCodeProcess = declare<[Handle, out: Buffer]>('int GetExitCodeProcess(HANDLE, void *)');

export const CreateJobObject = declare<[Pointer, Pointer]>('HANDLE CreateJobObjectW(void *, void *)');
export const AssignProcessToJobObject = declare<[job: Handle, process: Handle]>(
  'int AssignProcessToJobObject(HANDLE, HANDLE)',
);
export const SetInformationJobObject = declare<[Handle, kind: number, Buffer, size: number]>(
  'int SetInformationJobObject(HANDLE, int, void *, uint32)',
);
export const QueryInformationJobObject = declare<[Handle, kind: number, out: Buffer, size: number, Pointer]>(
  'int QueryInformationJobObject(HANDLE, int, void *, uint32, void *)',
);
export const IsProcessInJob = declare<[process: Handle, job: Handle, out: Buffer]>(
  'int IsProcessInJob(HANDLE, HANDLE, void *)',
);
export const TerminateJobObject = declare<[Handle, code: number]>('int TerminateJobObject(HANDLE, uint32)');

export const GetExtendedTcpTable = declare<[out: Buffer, size: Buffer, sort: 0, family: number, kind: number, 0]>(
  'uint32 GetExtendedTcpTable(void *, void *, int, uint32, int, uint32)',
  koffi.load('iphlpapi.dll'),
);

/** Passes on the result of a call that gives zero when it fails. */
export function checked(name: string, result: number): number {
  if (result === 0 || result === INVALID_HANDLE)
    throw new Error(`${name} failed with Windows error ${GetLastError()}.`);
  return result;
}

export function addressOf(buffer: Buffer): bigint {
  return koffi.address(buffer);
}

export function handleAt(buffer: Buffer, offset: number): Handle {
  return Number(buffer.readBigInt64LE(offset));
}

const READ_AND_WRITE = 0xc000_0000;
const OPEN_EXISTING = 3;

/** Opens a device or a named pipe. It gives `INVALID_HANDLE` if that fails. */
export function openDevice(path: string, flags = 0): Handle {
  return CreateFile(path, READ_AND_WRITE, 0, null, OPEN_EXISTING, flags, null);
}
