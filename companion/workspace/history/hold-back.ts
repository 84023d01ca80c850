import { nameOf } from '../../protocol/files/paths';
import { LIMITS } from '../../protocol/limits';
import type { HeldBack } from '../../protocol/shapes';
import type { Store } from '../git/store';
import { type Difference, type Entry, isFile } from '../git/trees';

const SCRATCH = /(^|\/)\.scratch\//;
const SECRET_FILES =
  /(^|\/)(\.env(\.[^/]+)?|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|[._]netrc|\.pgpass|\.git-credentials|\.aws\/credentials|[^/]+\.(p12|pfx|jks))$/i;
const TEMPLATES = /\.(example|sample|template|dist|defaults?|schema|[cm]?[jt]s)$/i;

/** Only forms that their issuers made recognisable. A guess at what looks random would hold back honest work. */
const SECRETS: [what: string, pattern: RegExp][] = [
  [
    'a private key',
    /-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]){1,80}[A-Za-z0-9+/][^-]{0,200}/g,
  ],
  ['an AWS access key', /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g],
  ['a GitHub token', /\b(?:gh[pousr]_[A-Za-z0-9]{36,255}|github_pat_\w{50,255})/g],
  ['a GitLab token', /\bglpat-[\w-]{20,255}/g],
  ["a model provider's key", /(?<![\w-])sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{32,255}|[A-Za-z0-9]{32,255})/g],
  ['a Slack token', /\bxox[abeprs]-\d{6,20}-[\w-]{10,255}/g],
  ['a Stripe key', /\b[sr]k_live_[A-Za-z0-9]{20,255}/g],
  ['a Google API key', /\bAIza[\w-]{35}(?![\w-])/g],
  ['a package registry token', /\b(?:npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,255})|_authToken=[\w+/=-]{20,255}/g],
  ['a Hugging Face token', /\bhf_[A-Za-z0-9]{34}\b/g],
];

export const TOO_LARGE = `it is over ${LIMITS.committedFileBytes >> 20} MB; name it as an artifact to hand it over`;

export function isScratch(path: string): boolean {
  return SCRATCH.test(path);
}

export function hasSecretName(path: string): boolean {
  return SECRET_FILES.test(path) && !TEMPLATES.test(nameOf(path));
}

/** The kind of secret that a file holds and did not hold before. */
export function findNewSecret(content: Buffer, before?: Buffer): string | undefined {
  const text = content.toString('latin1');
  const isNew = (secret: string): boolean => !before?.includes(secret, 0, 'latin1');
  return SECRETS.find(([, pattern]) => text.match(pattern)?.some(isNew))?.[0];
}

export function withoutKnownSecrets(text: string, replacement: string): string {
  return SECRETS.reduce((rest, [, pattern]) => rest.replace(pattern, replacement), text);
}

/** A file that the project has at this size may stay so large. */
export async function isLargeFile({ objects }: Store, entry: Entry | undefined): Promise<boolean> {
  return isFile(entry) && (await objects.blob(entry.id)).length > LIMITS.committedFileBytes;
}

/** Decides which changes stay off the branch. What the project had at the start is never a reason. */
export class HoldBack {
  private verdicts = new Map<string, string | undefined>();

  constructor(
    private readonly store: Store,
    private readonly localEdits: string[] = [],
  ) {}

  /** Takes the differences from the starting commit. */
  async among(differences: Difference[]): Promise<HeldBack[]> {
    const moved = new Set(differences.filter(({ after }) => !after).map(({ before }) => before?.id));
    const verdicts: typeof this.verdicts = new Map();
    const held: HeldBack[] = [];
    for (const difference of differences) {
      const { path, after } = difference;
      if (!isFile(after)) continue;
      const key = `${after.id} ${moved.has(after.id)} ${path}`;
      const reason = this.verdicts.has(key)
        ? this.verdicts.get(key)
        : await this.judge(difference, moved.has(after.id));
      verdicts.set(key, reason);
      if (reason) held.push({ path, reason });
    }
    this.verdicts = verdicts;
    return held;
  }

  private async judge({ path, before, after }: Difference, wasInProject: boolean): Promise<string | undefined> {
    if (this.localEdits.includes(path)) return 'it has edits that you keep from git';
    if (!before && isScratch(path)) return 'it is under .scratch/';
    if (!before && hasSecretName(path)) return 'files of this name hold secrets';
    if (wasInProject || !after) return undefined;
    const { objects, large } = this.store;
    if (large.knows(after.id) && !(await isLargeFile(this.store, before))) return TOO_LARGE;
    const content = await objects.blob(after.id);
    const isLarge = content.length > LIMITS.committedFileBytes;
    if (!isLarge && !findNewSecret(content)) return undefined;
    const earlier = isFile(before) ? await objects.blob(before.id) : undefined;
    if (isLarge && (earlier?.length ?? 0) <= LIMITS.committedFileBytes) return TOO_LARGE;
    const secret = findNewSecret(content, earlier);
    return secret && `it holds what looks like ${secret}`;
  }
}
