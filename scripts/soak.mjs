// Runs real sessions under random faults: npm run soak -- [--faults N] [--seed N]
import { parseArgs } from 'node:util';
import { build, foreground, tool } from './lib/run.mjs';

const { values } = parseArgs({
  options: { faults: { type: 'string', default: '200' }, seed: { type: 'string', default: '1' } },
});
if (!(await build())) process.exit(1);
const env = { ...process.env, SOAK_FAULTS: values.faults, SOAK_SEED: values.seed };
process.exitCode = await foreground(tool('vitest', 'run', '--maxWorkers=1', 'test/soak'), { env });
