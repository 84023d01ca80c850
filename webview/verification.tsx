import type { VNode } from 'preact';
import type { PanelVerification } from '../companion/protocol/panel';
import { OUTCOME_LOOKS } from '../companion/protocol/phase-text';
import { failsOnlyAsBefore } from '../companion/protocol/proof-text';
import { countOf, HOST_MODE_LABEL } from '../companion/protocol/report-text';
import { isHostMode } from '../companion/protocol/sandboxes';
import { ALLOW_FAILING } from './actions';
import { Evidence, Verdict } from './evidence';
import { FileLink, List } from './parts';
import { run } from './store';
import { exactly } from './text';
import { Button } from './toolkit';

/** The report on the user's own branch or uncommitted work. */
export function VerificationPage({ subject, time, report }: PanelVerification): VNode {
  const { outcome, proof, sandbox, files } = report;
  const facts = [
    `As it was at ${new Date(time).toLocaleTimeString()}`,
    proof && `compared with ${proof.base.slice(0, 10)}`,
    isHostMode(sandbox) ? HOST_MODE_LABEL : `${sandbox} sandbox`,
  ];
  return (
    <main tabIndex={0} aria-label="Report">
      <div class="column">
        <h1>{exactly(subject)}</h1>
        <p class="caption">{facts.filter(Boolean).join(' · ')}</p>
        <section class={`card result edge-${OUTCOME_LOOKS[outcome].tone}`} aria-label="Result">
          <Verdict report={report} />
          <div class="actions">
            {proof?.hasChanges && failsOnlyAsBefore(proof) && (
              <Button primary title={ALLOW_FAILING.title} onClick={ALLOW_FAILING.onClick}>
                {ALLOW_FAILING.label}
              </Button>
            )}
            <Button title="Run the checks on the work as it is now" onClick={run('proveAgain')}>
              Prove Again
            </Button>
          </div>
          <Evidence report={report} />
          <List title={countOf(files.length, 'changed file')} items={files}>
            {(path) => <FileLink path={path} command="openChange" />}
          </List>
        </section>
      </div>
    </main>
  );
}
