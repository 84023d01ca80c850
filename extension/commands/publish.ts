import * as vscode from 'vscode';
import { FORGE_KINDS, FORGES } from '../../companion/protocol/forges';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import type { PublishTarget } from '../../companion/protocol/options';
import type { Published } from '../../companion/protocol/report';
import { type Buttons, confirm, notify, whileShowing } from '../notify';
import type { Services } from '../services';
import { confirmCaveats } from './caveats';
import { requireTrust } from '../trust';

type Way = vscode.QuickPickItem & { target: PublishTarget };
type Retry = (change: PublishTarget) => Promise<void>;

export async function publish(services: Services, status: SessionStatus): Promise<void> {
  requireTrust();
  if (!(await confirmCaveats(services, status, 'Publish'))) return;
  const { artifacts } = await services.companion.request('session.report', { session: status.session });
  const ways: Way[] = [
    {
      label: '$(git-pull-request) Open a pull request',
      description: 'with the evidence as its text',
      target: { pullRequest: true },
    },
    { label: '$(repo-push) Only push the branch', target: { pullRequest: false, release: false } },
    ...(artifacts.length > 0
      ? [{ label: '$(tag) Make a release', description: 'with the artifacts as downloads', target: { release: true } }]
      : []),
  ];
  const picked = await vscode.window.showQuickPick(ways, { title: `Publish ${status.branch}` });
  if (picked) await attempt(services, status, picked.target);
}

/** Each step can be repeated, so whatever is missing is asked for when a step fails for want of it. */
async function attempt(services: Services, status: SessionStatus, target: PublishTarget): Promise<void> {
  const request = { session: status.session, target, env: await services.keys.environment() };
  const published = await whileShowing('Publishing', services.companion.request('work.publish', request));
  const retry: Retry = (change) => attempt(services, status, { ...target, ...change });
  const problem = published.errors.join(' ');
  if (!problem) return notify('info', `Published ${status.branch}.`, linkTo(published));
  if (!problem.includes('--include-uncommitted'))
    return notify('error', problem, remediesFor(problem, services, retry));
  const detail = `${status.branch} starts with the changes that you had not committed when the session began.`;
  if (await confirm('Publish your uncommitted work too?', detail, 'Publish It Too'))
    await retry({ includeUncommitted: true });
}

/** The companion's messages name the command line's flags. Each has its button here. */
function remediesFor(problem: string, { keys }: Services, retry: Retry): Buttons {
  const buttons: Buttons = {};
  const token = Object.values(FORGES)
    .map(({ tokenVariable }) => tokenVariable)
    .find((name) => problem.includes(name));
  if (token) buttons['Set Token'] = async () => (await keys.askFor(token)) && retry({});
  if (problem.includes('--create')) buttons['Create Repository'] = () => retry({ createRepository: true });
  if (problem.includes('--forge')) {
    buttons['Name the Forge'] = async () => {
      const kinds = FORGE_KINDS.map((forge) => ({ forge, label: FORGES[forge].label }));
      const picked = await vscode.window.showQuickPick(kinds, { title: 'What kind of forge is it?' });
      if (!picked) return;
      if (picked.forge !== 'gitea' || !problem.includes('--forge-url')) return retry({ forge: picked.forge });
      const forgeUrl = await vscode.window.showInputBox({ title: "The forge's address", placeHolder: 'https://HOST' });
      if (forgeUrl?.trim()) await retry({ forge: picked.forge, forgeUrl: forgeUrl.trim() });
    };
  }
  if (problem.includes('--remote')) {
    buttons['Choose Remote'] = async () => {
      const remote = await vscode.window.showInputBox({ title: 'Publish to', prompt: "A remote's name or address" });
      if (remote?.trim()) await retry({ remote: remote.trim() });
    };
  }
  return Object.keys(buttons).length > 0 ? buttons : { 'Try Again': () => retry({}) };
}

function linkTo({ pullRequestUrl, releaseUrl, branchUrl }: Published): Buttons {
  const address = pullRequestUrl ?? releaseUrl ?? branchUrl ?? '';
  return /^https?:\/\//.test(address) ? { Open: () => vscode.env.openExternal(vscode.Uri.parse(address)) } : {};
}
