export const ERROR_CODES = [
  'usage',
  'setup',
  'version',
  'unknown-method',
  'unknown-verb',
  'invalid-arguments',
  'not-found',
  'refused',
  'conflict',
  'too-large',
  'ended',
  'cancelled',
  'disconnected',
  'sandbox',
  'model',
  'git',
  'network',
  'failed',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

export interface Failure {
  code: ErrorCode;
  message: string;
}

/** A failure whose message says what happened and what to do next, to a person or a model. */
export class SandporchError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.name = 'SandporchError';
  }
}

/** The system's code for an error, such as `ENOENT`. */
export function errnoOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

export const DISK_FULL = 'The disk is full. Free some space, for example with `sandporch clean`, and try again.';

/** A quota that is used up counts too. Node 20 knows that error only by its number. */
export function isDiskFull(error: unknown): boolean {
  if (error instanceof SandporchError) return error.message.includes(DISK_FULL);
  return /^(ENOSPC|EDQUOT|Unknown system error -(122|69))$/.test(errnoOf(error) ?? '');
}

/** What may be shown of any thrown value. It never holds a stack trace. */
export function toFailure(error: unknown): Failure {
  if (error instanceof SandporchError) return { code: error.code, message: error.message };
  if (!(error instanceof Error)) return { code: 'failed', message: String(error) };
  if (error.name === 'AbortError') return { code: 'cancelled', message: 'Cancelled.' };
  if (isDiskFull(error)) return { code: 'failed', message: DISK_FULL };
  return { code: 'failed', message: error.message };
}

export function messageOf(error: unknown): string {
  return toFailure(error).message;
}
