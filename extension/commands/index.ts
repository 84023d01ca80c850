import * as vscode from 'vscode';
import { attemptCommands } from '../attempts/commands';
import { showFailure } from '../notify';
import type { Services } from '../services';
import { startCommands } from '../start/commands';
import { approvalCommands } from './approvals';
import type { Commands } from './command';
import { deliverCommands } from './deliver';
import { followCommands } from './follow';
import { machineCommands } from './machines';
import { modelReviewCommands } from './model-review';
import { previewCommands } from './preview';
import { proofCommands } from './proof';
import { reviewCommands } from './review';
import { roomCommands } from './rooms';
import { sessionCommands } from './session';
import { setupCommands } from './setup';
import { updateCommands } from './update';
import { verifyCommands } from './verify';

const commands: Commands = {
  ...startCommands,
  ...sessionCommands,
  ...reviewCommands,
  ...proofCommands,
  ...updateCommands,
  ...modelReviewCommands,
  ...attemptCommands,
  ...verifyCommands,
  ...deliverCommands,
  ...followCommands,
  ...previewCommands,
  ...machineCommands,
  ...roomCommands,
  ...approvalCommands,
  ...setupCommands,
};

export function registerCommands(services: Services): vscode.Disposable {
  const registrations = Object.entries(commands).map(([name, command]) =>
    vscode.commands.registerCommand(`sandporch.${name}`, async (...args: never[]) => {
      try {
        await command(services, ...args);
      } catch (error) {
        showFailure(error);
      }
    }),
  );
  return vscode.Disposable.from(...registrations);
}
