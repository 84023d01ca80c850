import { expect, test } from 'vitest';
import { startService } from '../agent/services';
import { afterThisTest, makeProject, writeFiles } from '../support/folders';
import { finish, plan, run, shows, useEditor } from './support/editor';

const editor = useEditor();

test('the picker has only models that answer, and sets up a cloud with its key and an effort', async () => {
  editor.setSettings({});
  const dir = makeProject();
  writeFiles(dir, { '../editor-model.json': '[]' });
  const { address, requests } = await startService('responses', [plan(), run('true'), finish()]);
  const window = await editor.open({ path: dir, defer: afterThisTest });
  await window.command('Sandporch: Start Session');
  await shows(window.option('Model'), 'editor/test/scripted');
  await window.option('Model').click();
  await window.option('Use Azure').waitFor();
  expect(await window.option('Silent').count()).toBe(0);

  await window.option('Use Azure').click();
  await window.answer('Model on Azure', 'mine');
  await window.answer('Endpoint of mine', address);
  await window.answer('Azure API key', 'azure-secret');
  await shows(window.option('Model'), 'azure/mine');
  await window.option('Model').click();
  await window.option('reasoning effort').click();
  await window.option('Extra high').click();
  await shows(window.option('Model'), 'azure/mine, effort xhigh');
  await window.answer('Start a Sandporch session', 'Use the cloud');
  await shows(window.result, 'Unchecked');
  expect(requests[0]).toMatchObject({
    headers: { 'api-key': 'azure-secret' },
    body: { reasoning: { effort: 'xhigh' } },
  });
});
