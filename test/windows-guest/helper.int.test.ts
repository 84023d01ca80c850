import { delimiter } from 'node:path';
import { afterAll, beforeAll, describe } from 'vitest';
import { requireEngine } from '../support/engines';
import { cleanUps } from '../support/folders';
import { IS_WINE, missingWindows, startWindows, type Windows } from '../support/windows';
import { describeChanges } from './changes';
import { describeCommands } from './commands';
import { describeFiles } from './files';
import { describeSessions } from './sessions';

const missing = missingWindows();

describe.skipIf(missing && process.env.CI !== 'true')(`the helper on Windows${missing ? ` (${missing})` : ''}`, () => {
  const { defer, cleanUp } = cleanUps();
  let windows: Windows;
  requireEngine(missing);
  beforeAll(async () => void (windows = await startWindows(defer)));
  afterAll(cleanUp);

  describeFiles(() => windows);
  describeChanges(() => windows);
  describeSessions(() => windows);
  describeCommands(() => windows, 'pwsh', {});
  // Wine has no Windows PowerShell.
  if (!IS_WINE) {
    const folders = process.env.PATH!.split(delimiter).filter((folder) => !/\\PowerShell\\7/i.test(folder));
    describeCommands(() => windows, 'powershell', { PATH: folders.join(delimiter) });
  }
});
