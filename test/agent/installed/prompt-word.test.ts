import { expect, test } from 'vitest';
import { withPromptWord } from '../../../companion/agent/installed/prompt-word';
import { sh, tempDir, writeFiles } from '../../support/folders';

const TASK = `it's "ok"; echo $(echo run) *`;

test.each([
  ['printf [%s] {prompt}', `[${TASK}]`],
  ["printf [%s] '{prompt}'", `[${TASK}]`],
  ['printf [%s] "{prompt}"', `[${TASK}]`],
  [`printf [%s] "Do: {prompt}" --x='a {prompt}'`, `[Do: ${TASK}][--x=a ${TASK}]`],
  [`sh -c 'printf [%s] {prompt} "{prompt}"'`, `[${TASK}][${TASK}]`],
  [`bash -ec "printf [%s] '{prompt}' {prompt}"`, `[${TASK}][${TASK}]`],
])('%s gets the task as text', (command, output) => {
  const dir = tempDir();
  writeFiles(dir, { task: TASK });
  expect(sh(dir, `export SANDPORCH_PROMPT_FILE=task; ${withPromptWord(command)}`)).toBe(output);
});
