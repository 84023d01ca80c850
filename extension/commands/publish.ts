import * as vscode from 'vscode';
import { FORGE_KINDS, FORGES } from '../../companion/protocol/forges';
import type { Result } from '../../companion/protocol/link/methods';
import type { Methods } from '../../companion/protocol/methods';
import type { SessionStatus } from '../../companion/protocol/methods/session';
import type { PublishTarget } from '../../companion/protocol/options';
import type { Published } from '../../companion/protocol/report';
import { tokenIn } from '../keys';
import { type Buttons, confirm, notify, whileShowing } from '../notify';
import type { Services } from '../services';
import { confirmCaveats } from './caveats';
import { requireTrust } from '../trust';

/** `asks` is for what the user has yet to name. It gives undefined if they back out. */
type Way = vscode.QuickPickItem & { target: PublishTarget; asks?: () => Promise<PublishTarget | undefined> };
type Facts = Result<Methods, 'forge.inspect'>;
type Retry = (change: PublishTarget) => Promise<void>;

export async function publish(services: Services, status: SessionStatus): Promise<void> {
  requireTrust();
  if (!(await confirmCaveats(services, status, 'Publish'))) return;
  const { companion, keys } = services;
  const { session, branch } = status;
  const inspecting = companion.request('forge.inspect', { session, env: await keys.environment() });
  const [facts, { artifacts }] = await whileShowing(
    'Looking at the remote',
    Promise.all([inspecting, companion.request('session.report', { session })]),
  );
  const picked = await vscode.window.showQuickPick(waysFor(facts, artifacts.length > 0), {
    title: `Publish ${branch}`,
  });
  const named = picked?.asks ? await picked.asks() : {};
  if (picked && named) await attempt(services, status, { ...picked.target, ...named });
}

/** What the remote can do, the most useful first. */
function waysFor({ remote, forge, mayBeForge, pullRequest }: Facts, hasArtifacts: boolean): Way[] {
  const push = {
    label: '$(repo-push) Only push the branch',
    description: remote,
    target: { pullRequest: false, release: false },
  };
  const propose = {
    label: `$(git-pull-request) ${pullRequest ? `Update pull request #${pullRequest}` : 'Open a pull request'}`,
    description: 'with the evidence as its text',
    target: { pullRequest: true },
  };
  const release = {
    label: '$(tag) Make a release',
    description: 'with the artifacts as downloads',
    target: { release: true },
  };
  if (forge) return hasArtifacts ? [propose, push, release] : [propose, push];
  if (remote) return mayBeForge ? [push, { ...propose, asks: () => askForForge(true) }] : [push];
  return [
    {
      label: '$(repo-create) Create a private repository',
      description: `and ${hasArtifacts ? 'make a release' : 'open a pull request'} there`,
      target: { createRepository: true, ...(hasArtifacts ? release : propose).target },
      asks: () => askForForge(true),
    },
    { label: '$(repo-push) Push to an address', target: push.target, asks: askForRemote },
  ];
}

async function askForForge(withAddress: boolean): Promise<PublishTarget | undefined> {
  const kinds = FORGE_KINDS.map((forge) => ({ forge, ...FORGES[forge] }));
  const picked = await vscode.window.showQuickPick(kinds, { title: 'What kind of forge is it?' });
  if (!picked || !withAddress) return picked && { forge: picked.forge };
  const typed = await vscode.window.showInputBox({ title: "The forge's address", value: picked.url });
  return typed?.trim() ? { forge: picked.forge, forgeUrl: typed.trim() } : undefined;
}

async function askForRemote(): Promise<PublishTarget | undefined> {
  const remote = await vscode.window.showInputBox({ title: 'Publish to', prompt: "A remote's name or address" });
  return remote?.trim() ? { remote: remote.trim() } : undefined;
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
  const token = tokenIn(problem);
  if (token) buttons['Set Token'] = async () => (await keys.askFor(token)) && retry({});
  if (problem.includes('--create')) buttons['Create Repository'] = () => retry({ createRepository: true });
  const retryWith = (named: PublishTarget | undefined): Promise<void> | undefined => named && retry(named);
  if (problem.includes('--forge'))
    buttons['Name the Forge'] = async () => retryWith(await askForForge(problem.includes('--forge-url')));
  if (problem.includes('--remote')) buttons['Choose Remote'] = async () => retryWith(await askForRemote());
  return Object.keys(buttons).length > 0 ? buttons : { 'Try Again': () => retry({}) };
}

function linkTo({ pullRequestUrl, releaseUrl, branchUrl }: Published): Buttons {
  const address = pullRequestUrl ?? releaseUrl ?? branchUrl ?? '';
  return /^https?:\/\//.test(address) ? { Open: () => vscode.env.openExternal(vscode.Uri.parse(address)) } : {};
}
