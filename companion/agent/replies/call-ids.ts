import { randomBytes } from 'node:crypto';

/** Whether other providers would take this id too, should the model be changed. */
export function isPortableId(id: string): boolean {
  return /^[\w-]{1,40}$/.test(id);
}

/** Nine letters and digits is the one form of id that every provider takes. */
export function newCallId(): string {
  return randomBytes(5).toString('hex').slice(1);
}
