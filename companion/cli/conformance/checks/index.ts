// What every sandbox has to do. `doctor --conformance` and test/sandbox/conformance both run these.
import type { Check } from '../fixture';
import { cleanUp } from './clean-up';
import { commands } from './commands';
import { capabilities, containment } from './containment';
import { egress } from './egress';
import { files } from './files';
import { limits } from './limits';
import { terminals } from './terminals';
import { work } from './work';

/** In the order in which they run. */
export const CHECKS = {
  Capabilities: capabilities,
  Commands: commands,
  Files: files,
  Terminals: terminals,
  Containment: containment,
  Limits: limits,
  Egress: egress,
  Work: work,
  'Clean-up': cleanUp,
} satisfies Record<string, Check[]>;
