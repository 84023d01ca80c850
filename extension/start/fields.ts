import { basename, sep } from 'node:path';
import * as vscode from 'vscode';
import { listSome } from '../../companion/protocol/list-some';
import { countOf } from '../../companion/protocol/report-text';
import { capabilitiesOf, isHostMode, sandboxesOn } from '../../companion/protocol/sandboxes';
import type { SandboxKind } from '../../companion/protocol/shapes';
import { severalField } from '../attempts/start';
import type { Choices } from '../memory';
import { confirm } from '../notify';
import { excerpt } from '../text';
import { pickAgent } from './agents';
import { folderOf } from './context';
import { baseField } from './base';
import type { Draft, Place } from './draft';
import type { Field } from './field';
import { sourceField } from './forge';
import { pickModel } from './models';

const APPROVAL_MODES: (vscode.QuickPickItem & Pick<Choices, 'approval' | 'approvePlan' | 'adviceOnly'>)[] = [
  { label: 'Destructive commands', approval: 'destructive' },
  { label: 'The plan, and destructive commands', approval: 'destructive', approvePlan: true },
  { label: 'Everything', approval: 'all', approvePlan: true },
  { label: 'Nothing', approval: 'none' },
  { label: 'Advice only', description: 'It reads and answers, but runs and changes nothing', adviceOnly: true },
];

export function fieldsOf(draft: Draft): Field[] {
  const fields = [
    attachment,
    elsewhere,
    ignored,
    unsaved,
    place,
    agent,
    model,
    severalField,
    check,
    sandbox,
    approval,
    baseField,
    sourceField,
    settings,
  ];
  return fields.flatMap((field) => field(draft) ?? []);
}

function attachment(draft: Draft): Field | undefined {
  if (!draft.usableAttachment) return undefined;
  return {
    label: '$(attach) About',
    description: `${draft.usableAttachment.label} (select to leave out)`,
    change: async () => (draft.attachment = undefined),
  };
}

function elsewhere(draft: Draft): Field | undefined {
  const [first] = draft.filesElsewhere;
  if (!first) return undefined;
  const dir = folderOf(first);
  const names = listSome(draft.filesElsewhere.map((uri) => vscode.workspace.asRelativePath(uri)));
  return {
    label: '$(warning) Not in the sandbox',
    description: names,
    detail: `A session has only its own folder.${dir ? ` Select to work in ${basename(dir)} instead.` : ''}`,
    change: async () => dir && draft.moveTo({ dir }),
  };
}

function ignored(draft: Draft): Field | undefined {
  if (draft.ignored.length === 0) return undefined;
  return {
    label: draft.copiesIgnored ? '$(check) Ignored by git, and copied' : '$(warning) Ignored by git',
    description: listSome(draft.ignored),
    detail: draft.copiesIgnored
      ? 'The agent can read these. Select to keep them out.'
      : 'These stay out of the sandbox unless the settings include them. Select to copy them in.',
    change: async () => (draft.copiesIgnored = !draft.copiesIgnored),
  };
}

function unsaved({ place: { dir } }: Draft): Field | undefined {
  const dirty = vscode.workspace.textDocuments.filter(
    ({ isDirty, uri }) => isDirty && uri.fsPath.startsWith(`${dir}${sep}`),
  );
  if (dirty.length === 0) return undefined;
  return {
    label: `$(save-all) Save ${countOf(dirty.length, 'file')}`,
    description: 'The agent sees files as they were last saved',
    change: () => Promise.all(dirty.map((document) => document.save())),
  };
}

function place(draft: Draft): Field | undefined {
  const folders = vscode.workspace.workspaceFolders ?? [];
  if (folders.length === 1) return undefined;
  const { dir, project } = draft.place;
  const change = async (): Promise<void> => {
    const picked = folders.length > 1 ? await pickFolder() : await pickProject(draft);
    if (picked) draft.moveTo(picked);
  };
  if (folders.length > 1) return { label: '$(root-folder) Folder', description: basename(dir ?? ''), change };
  const fresh = project ? `${project} (new)` : 'a new one, named after the task';
  return { label: '$(new-folder) Project', description: dir ? project : fresh, change };
}

async function pickFolder(): Promise<Place | undefined> {
  const folder = await vscode.window.showWorkspaceFolderPick();
  return folder && { dir: folder.uri.fsPath };
}

async function pickProject({ services }: Draft): Promise<Place | undefined> {
  const projects = await services.companion.request('project.list', {});
  const picked = await vscode.window.showQuickPick(
    [
      ...projects.map(({ name, dir }) => ({ label: name, description: 'Continue it', place: { project: name, dir } })),
      { label: '$(add) New project…', place: undefined },
    ],
    { title: 'Project' },
  );
  if (!picked || picked.place) return picked?.place;
  const project = await vscode.window.showInputBox({
    title: 'Name the project',
    validateInput: (name) => {
      if (!/^[a-z\d][a-z\d-]{0,38}$/.test(name)) return 'Use small letters, digits and dashes.';
      return projects.some((other) => other.name === name) ? 'That name is taken.' : undefined;
    },
  });
  return project === undefined ? undefined : { project };
}

function agent(draft: Draft): Field {
  const { agent } = draft;
  const how = [agent?.mode === 'terminal' && 'in its own interface', agent?.login && 'with your log-in'];
  return {
    label: '$(hubot) Agent',
    description: agent ? [excerpt(agent.name, 100), ...how].filter(Boolean).join(', ') : 'built in',
    change: async () => (draft.choices.agent = (await pickAgent(draft)) ?? draft.choices.agent),
  };
}

function model(draft: Draft): Field | undefined {
  if (draft.agent) return undefined;
  return {
    label: draft.model ? '$(sparkle) Model' : '$(warning) Model',
    description: draft.model
      ? [draft.model.id, draft.model.effort].filter(Boolean).join(', effort ')
      : 'none found (select to add one)',
    change: () => changeModel(draft),
  };
}

export async function changeModel(draft: Draft): Promise<void> {
  const picked = await pickModel(draft.services, draft.model);
  if (picked) await draft.chooseModel(picked);
}

function check(draft: Draft): Field {
  const fixed = draft.settings.checks ?? [];
  const all = new Set([...fixed, ...(draft.check ? [draft.check] : [])]);
  return {
    label: '$(beaker) Check',
    description: excerpt([...all].join(', '), 200) || 'none, so the agent chooses its own',
    change: async () => {
      const beside = fixed.length > 0 ? " The checks in the project's settings run too." : '';
      const command = await vscode.window.showInputBox({
        title: 'Your test of success',
        prompt: `Sandporch runs it on a clean checkout of the result. Leave it empty for none.${beside}`,
        placeHolder: draft.suggestedCheck,
        value: draft.check,
      });
      if (command !== undefined) draft.choices.check = command.trim();
    },
  };
}

function sandbox(draft: Draft): Field {
  const kind = draft.sandbox;
  return {
    label: kind && !isHostMode(kind) ? '$(shield) Sandbox' : '$(warning) Sandbox',
    description: isHostMode(kind)
      ? 'none (host mode)'
      : [kind, draft.choices.image].filter(Boolean).join(': ') || 'none works here (select to see why)',
    change: async () => {
      const items = [
        { label: 'Automatic', description: 'As in the settings, or else the first that works', sandbox: undefined },
        ...sandboxesOn(process.platform).map((sandbox) => ({
          label: sandbox,
          description: capabilitiesOf(sandbox).description,
          sandbox,
        })),
      ];
      const mend = { label: '$(tools) Check Set-up…', sandbox: undefined };
      const picked = await vscode.window.showQuickPick([...(kind ? [] : [mend]), ...items], { title: 'Sandbox' });
      if (picked === mend) await vscode.commands.executeCommand('sandporch.doctor');
      else if (picked) await chooseSandbox(draft, picked.sandbox);
    },
  };
}

/** A virtual machine needs an image too. */
async function chooseSandbox({ services, choices }: Draft, sandbox: SandboxKind | undefined): Promise<void> {
  let image: string | undefined;
  if (sandbox && capabilitiesOf(sandbox).programs === 'disk-image') {
    const images = await services.companion.request('image.list', { env: await services.keys.environment() });
    const build = { label: '$(add) Build an Image…' };
    const items = images.map(({ name, desktop, windows }) => ({
      label: name,
      description: windows ?? (desktop ? 'with a desktop' : ''),
    }));
    const picked = await vscode.window.showQuickPick([...items, build], { title: 'Image' });
    if (picked === build) void vscode.commands.executeCommand('sandporch.buildImage');
    if (!picked || picked === build) return;
    image = picked.label;
  }
  Object.assign(choices, { sandbox, image });
}

function approval(draft: Draft): Field {
  const { approval = 'destructive', approvePlan, adviceOnly } = { ...draft.settings, ...draft.choices };
  const commands = { none: '', destructive: 'destructive commands', all: 'every step' }[approval];
  const asked = [approvePlan && 'the plan', commands].filter(Boolean).join(' and ') || 'nothing';
  return {
    label: '$(question) Asks about',
    description: adviceOnly ? 'nothing: it gives advice only' : asked,
    change: async () => {
      const picked = await vscode.window.showQuickPick(APPROVAL_MODES, { title: 'What needs your approval?' });
      if (!picked) return;
      const { approval = 'destructive', approvePlan = false, adviceOnly = false } = picked;
      Object.assign(draft.choices, { approval, approvePlan, adviceOnly });
    },
  };
}

function settings(draft: Draft): Field | undefined {
  const { pending } = draft;
  if (!pending) return undefined;
  return {
    label: pending.file ? '$(warning) Project settings' : '$(lightbulb) Proposed setup',
    description: `not approved yet: ${excerpt(pending.lines.join('; '), 200)}`,
    change: () => askToApprove(draft),
  };
}

/** False if the user backed out. */
export async function askToApprove(draft: Draft): Promise<boolean> {
  const { pending, place, choices, services } = draft;
  const { dir } = place;
  if (!pending || dir === undefined) return true;
  const question = pending.file
    ? `Use the settings in ${vscode.workspace.asRelativePath(pending.file)}?`
    : "Use this setup, proposed from the project's lockfiles?";
  // Enter presses the first button, so that one decides nothing.
  const look = pending.file ? 'Open File' : 'Back';
  // Every line is shown, since the approval covers every line.
  const answer = await confirm(question, pending.lines.join('\n'), look, 'Approve', 'Do Without');
  if (answer === look) {
    if (pending.file) await vscode.window.showTextDocument(vscode.Uri.file(pending.file));
    return false;
  }
  if (answer === 'Do Without') choices.declined = pending.digest;
  if (answer === 'Approve') {
    await services.companion.request('project.approve', {
      dir,
      digest: pending.digest,
      env: await services.keys.environment(),
    });
    await draft.adoptApprovedSettings();
  }
  return answer !== undefined;
}
