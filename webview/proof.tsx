import type { VNode } from 'preact';
import type { Look } from '../companion/protocol/phase-text';
import type { NamedTest, Proof, TestChanges } from '../companion/protocol/proof';
import { countTests, rangesOf, TEST_LISTS } from '../companion/protocol/proof-text';
import { Icon } from './icon';
import { FileLink, Fold, List, Output } from './parts';
import { exactly } from './text';

const MOST_RANGES = 30;

const ICONS: Record<keyof TestChanges, string> = {
  broken: 'error',
  gone: 'trash',
  skipped: 'debug-step-over',
  changed: 'edit',
  stillFailing: 'error',
  flaky: 'sync',
  fixed: 'pass',
  added: 'pass',
  passedAnyway: 'pass',
};
const TONES: Record<(typeof TEST_LISTS)[number]['tone'], Look['tone']> = {
  good: 'good',
  warning: 'warning',
  bad: 'error',
  dim: 'plain',
};

/** The tests that the work made a difference to, and the changed lines that none ran. */
export function ProofLists({ proof }: { proof: Proof }): VNode {
  return (
    <>
      {TEST_LISTS.map(({ key, label, tone }) => {
        const total = countTests(proof, key);
        return (
          <List title={`${label} (${total})`} items={proof.tests[key]} total={total} minor={tone === 'dim'}>
            {(test) => (
              <>
                <Icon icon={ICONS[key]} tone={TONES[tone]} />
                <Test test={test} list={key} />
              </>
            )}
          </List>
        );
      })}
      <List title="Changed lines that no test ran" items={proof.unexercised}>
        {(file) => <Unexercised {...file} />}
      </List>
      <List title="Mutants that no test noticed" items={proof.survivors ?? []}>
        {({ path, line, change }) => (
          <>
            <Icon icon="bug" tone="warning" />
            <div class="test">
              <FileLink path={path} line={line} command="openChange">
                {exactly(`${path}:${line}`)}
              </FileLink>{' '}
              <span class="source">{exactly(change)}</span>
            </div>
          </>
        )}
      </List>
      {proof.mutants?.note && <p class="caption">Mutants: {exactly(proof.mutants.note)}</p>}
    </>
  );
}

function Test({ test, list }: { test: NamedTest; list: keyof TestChanges }): VNode {
  const { name, file, line, message, before, after } = test;
  const command = list === 'gone' ? 'openOldFile' : list === 'changed' ? 'openTestChange' : 'openFile';
  return (
    <div class="test">
      {file === undefined ? (
        exactly(name)
      ) : (
        <FileLink path={file} line={line} command={command}>
          {exactly(name)}
        </FileLink>
      )}{' '}
      {file !== undefined && file !== name && <span class="source">{exactly(line ? `${file}:${line}` : file)}</span>}
      {message?.trim() && <Failure message={message.trim()} isPast={list === 'fixed' || list === 'added'} />}
      {(before !== undefined || after !== undefined) && (
        <div class="pair">
          <Source caption="Old" text={before} />
          <Source caption="New" text={after} />
        </div>
      )}
    </div>
  );
}

/** Shows the start of the message while folded, so that an unrelated error is not taken for the bug. */
function Failure({ message, isPast }: { message: string; isPast: boolean }): VNode {
  const start = `${isPast ? 'Failed before: ' : ''}${message.slice(0, 300)}`;
  return (
    <Fold summary={<span class="caption subject">{start}</span>}>
      <Output text={message} />
    </Fold>
  );
}

function Source({ caption, text }: { caption: string; text?: string }): VNode {
  return (
    <figure>
      <figcaption>{caption}</figcaption>
      <Output text={exactly(text?.replaceAll('\r\n', '\n') ?? 'Its source was not found.')} />
    </figure>
  );
}

function Unexercised({ path, lines }: Proof['unexercised'][number]): VNode {
  const ranges = rangesOf(lines);
  return (
    <>
      <Icon icon="circle-large-outline" tone="warning" />
      <span>
        <FileLink path={path} line={lines[0]} command="openChange" />
        <span class="lines">
          {ranges.slice(0, MOST_RANGES).map(([from, to]) => (
            <FileLink path={path} line={from} command="openChange">
              {from === to ? from : `${from}-${to}`}
            </FileLink>
          ))}
          {ranges.length > MOST_RANGES && ' …'}
        </span>
      </span>
    </>
  );
}
