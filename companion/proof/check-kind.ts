import { invocationsIn } from '../system/invocations';
import type { Reach } from './reach';
import type { ChangedFile, Check, CheckEvidence } from './types';

/** Programs that look at files or steer a shell, and run nothing of the project's. */
const INSPECTORS = new Set(
  `[ [[ : test true false exit set cd pwd echo printf read cat head tail wc ls stat find file du readlink realpath
   grep egrep fgrep rg sed awk cut tr sort uniq diff cmp comm jq yq git md5sum sha1sum sha256sum shasum cksum
   basename dirname expr date sleep touch mkdir rm cp mv tee`.split(/\s+/),
);
const TAKES_CODE = /^(-[a-z]*[ecp]|--(eval|print)|-)$/;

export function checkKindOf({ command, expected }: Check, reach: Reach, changes: ChangedFile[]): CheckEvidence['kind'] {
  const steps = (invocationsIn(command) ?? []).filter(({ program }) => program !== 'cd');
  const isChanged = (word: string): boolean =>
    changes.some(({ path }) => `/${path}`.endsWith(`/${word.replace(/^\.\//, '')}`));
  const isProjects =
    expected === undefined &&
    steps.length > 0 &&
    !changes.some(({ path }) => reach.files.has(path)) &&
    steps.every(
      ({ program, path, args, input }) =>
        !INSPECTORS.has(program) &&
        input === undefined &&
        ![path, ...args].some((word) => TAKES_CODE.test(word) || isChanged(word)),
    );
  if (isProjects) return 'project';
  return [...reach.programs].every((program) => INSPECTORS.has(program)) ? 'inspection' : 'other';
}
