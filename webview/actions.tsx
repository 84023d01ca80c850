import type { VNode } from 'preact';
import type { PanelResult } from '../companion/protocol/panel';
import { failsOnlyAsBefore } from '../companion/protocol/proof-text';
import { isOutdated } from './evidence';
import { Icon } from './icon';
import { PressGuard } from './press-guard';
import { run, useRole, useStore } from './store';
import { Button } from './toolkit';

interface Action {
  label: string;
  title?: string;
  onClick(): void;
  /** It is never the primary button. */
  minor?: boolean;
}

/** What the user can do with a result. The most pressing thing is the primary button. */
export function Actions({ result }: { result: PanelResult }): VNode {
  const isOwner = useRole() === 'owner';
  const isProving = useStore(({ state }) => state?.state === 'verifying');
  const hasUnusable = useStore(({ state }) => Boolean(state?.unusableChecks.length));
  if (isProving) {
    return (
      <div class="words">
        <Icon icon="loading" tone="busy" />
        <span>Proving it again…</span>
      </div>
    );
  }
  const actions = isOwner
    ? [...remediesFor(result, hasUnusable), ...deliveriesOf(result)]
    : result.files.length > 0
      ? [REVIEW]
      : [];
  const primary = actions.find(({ minor }) => !minor);
  return (
    <PressGuard showing={actions.map(({ label }) => label)}>
      <div class="actions">
        {actions.map((action) => (
          <Button key={action.label} primary={action === primary} title={action.title} onClick={action.onClick}>
            {action.label}
          </Button>
        ))}
      </div>
    </PressGuard>
  );
}

const REVIEW: Action = { label: 'Review', title: 'Open every change in the diff editor', onClick: run('review') };

export const ALLOW_FAILING: Action = {
  label: 'Let Them Stay Red',
  title: 'Allow the tests that failed before the work to go on failing, and prove it again',
  onClick: run('allowFailing'),
};

function remediesFor({ report, failure, verdict }: PanelResult, hasUnusable: boolean): Action[] {
  const { proof, outcome, task } = report;
  const unfinished = task !== undefined && (outcome === 'stopped' || outcome === 'cancelled');
  return [
    failure === 'setup' && { label: 'Check Set-up', onClick: run('doctor') },
    failure === 'model' && { label: 'Set Key', onClick: run('setKey'), minor: true },
    failure === 'model' && { label: 'Change Model', onClick: run('changeModel', { role: 'task' }), minor: true },
    hasUnusable && outcome !== 'verified' && { label: 'Correct Check', onClick: run('editChecks') },
    unfinished &&
      failure !== 'check' && {
        label: failure ? 'Try Again' : 'Continue',
        onClick: run('continue'),
      },
    isOutdated(report) && {
      label: 'Prove Again',
      title: 'Run the checks on the work as it is now',
      onClick: run('proveAgain'),
    },
    proof?.level === 'changed' &&
      !proof.accepted && {
        label: 'Accept Changed Tests',
        title: 'Say that the new form of each changed test is right',
        onClick: run('acceptTests', { verdict }),
      },
    proof?.hasChanges && failsOnlyAsBefore(proof) && ALLOW_FAILING,
  ].filter((action) => !!action);
}

function deliveriesOf({ report, files }: PanelResult): Action[] {
  const download = report.artifacts.length > 0 ? [{ label: 'Download', onClick: run('download') }] : [];
  if (files.length === 0) return download;
  return [
    ...download,
    REVIEW,
    { label: 'Apply', title: 'Merge the changes into your own files', onClick: run('apply') },
    { label: 'Publish', title: 'Push the branch, and open a pull request if you like', onClick: run('publish') },
  ];
}
