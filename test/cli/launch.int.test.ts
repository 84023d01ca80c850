import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect } from '../../companion/client';
import { afterThisTest, DIST_DIR, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';

test('a companion that lost the race to start is gone before its client goes on', async () => {
  const [porch, slowDist] = [testHome(), tempDir()];
  const pidFile = join(slowDist, 'pid');
  // It boots only well after another companion has begun to serve.
  writeFiles(slowDist, {
    pid: '',
    'companion.cjs': `const fs = require('node:fs');
      fs.writeFileSync(${JSON.stringify(pidFile)}, String(process.pid));
      const timer = setInterval(() => {
        if (!fs.existsSync(${JSON.stringify(porch.home.socket)})) return;
        clearInterval(timer);
        setTimeout(() => require(${JSON.stringify(join(DIST_DIR, 'companion.cjs'))}), 500);
      }, 10);`,
  });
  const slow = connect(porch.home, slowDist, porch.env);
  await expect.poll(() => readFileSync(pidFile, 'utf8')).not.toBe('');
  await porch.client();
  const { client } = await slow;
  afterThisTest(() => client.close());
  expect(() => process.kill(Number(readFileSync(pidFile, 'utf8')), 0)).toThrow('ESRCH');
});
