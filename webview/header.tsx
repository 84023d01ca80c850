import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { NetworkDecision, PanelState } from '../companion/protocol/panel';
import { currentTask, lookOf } from '../companion/protocol/phase-text';
import { HOST_MODE_LABEL } from '../companion/protocol/report-text';
import { isHostMode } from '../companion/protocol/sandboxes';
import { MAIN_TERMINAL } from '../companion/protocol/status';
import { Icon } from './icon';
import { Tool } from './parts';
import { PressGuard } from './press-guard';
import { run, useRole, useStore } from './store';

export function Header({ state }: { state: PanelState }): VNode {
  const look = lookOf(state);
  return (
    <header>
      <div class="column">
        <div class="line">
          <div class="status" role="status">
            <h1>
              <Icon icon={look.icon} tone={look.tone} />
              {look.label}
            </h1>
            <span class="activity">{activityOf(state)}</span>
          </div>
          {state.connected && (
            <PressGuard showing={[state.state === 'ended', state.agentAtWork, state.takenOver]}>
              <Toolbar state={state} />
            </PressGuard>
          )}
        </div>
        <Facts state={state} />
      </div>
    </header>
  );
}

function activityOf({ state, tasks, progress, outcome }: PanelState): string | undefined {
  if (state === 'starting') return progress;
  if (state === 'verifying') return progress ?? 'on a clean checkout, in a fresh sandbox';
  if (state === 'ended') return outcome && 'closed';
  if (state !== 'working') return undefined;
  if (tasks.length === 0) return 'planning';
  const current = currentTask(tasks);
  return current ? `${tasks.indexOf(current) + 1} of ${tasks.length}: ${current.text}` : 'finishing';
}

function Toolbar({ state }: { state: PanelState }): VNode | null {
  const role = useRole();
  const mayDrive = role !== 'viewer';
  if (state.state === 'ended') {
    if (role !== 'owner') return null;
    return <Tool icon="debug-continue" label="Resume" showLabel title="Reopen its sandbox" onClick={run('resume')} />;
  }
  return (
    <div class="toolbar">
      <Tool icon="terminal" label="Terminal" showLabel onClick={run('openTerminal', { terminal: MAIN_TERMINAL })} />
      {state.desktop && mayDrive && <Tool icon="vm" label="Desktop" showLabel onClick={run('openDesktop')} />}
      {role === 'owner' && <Tool icon="live-share" label="Share" title="Invite somebody" onClick={run('share')} />}
      {mayDrive && state.agentAtWork && !state.takenOver && (
        <Tool
          icon="person"
          label="Take over"
          showLabel
          title="Pause the agent and use its terminal"
          onClick={run('takeOver')}
        />
      )}
      {mayDrive && state.agentAtWork && (
        <Tool
          icon="debug-stop"
          label="Stop"
          showLabel
          title="Stop the agent and keep its work"
          onClick={run('cancel')}
        />
      )}
      {role === 'owner' && !state.agentAtWork && (
        <Tool
          icon="circle-slash"
          label="Close"
          showLabel
          title="Save the work and close the sandbox"
          onClick={run('stop')}
        />
      )}
    </div>
  );
}

function Facts({ state }: { state: PanelState }): VNode {
  const { sandbox, branch, model, usage, ports, terminals, network } = state;
  const isOwner = useRole() === 'owner';
  const [showNetwork, setShowNetwork] = useState(false);
  const tokens = usage.inputTokens + usage.outputTokens;
  const cost = usage.costUsd ? ` · $${usage.costUsd.toFixed(usage.costUsd < 0.1 ? 3 : 2)}` : '';
  const refused = network.filter(({ allowed }) => !allowed).length;
  return (
    <>
      <div class="chips">
        {isHostMode(sandbox) ? (
          <Chip icon="warning" text={HOST_MODE_LABEL} alarm />
        ) : (
          <Chip icon="shield" text={sandbox} title="The sandbox" />
        )}
        <Chip icon="git-branch" text={branch} title="The branch that holds the work" minor />
        {model && (
          <Chip
            icon="sparkle"
            text={model}
            title="Change the model"
            onClick={state.state === 'ended' || !isOwner ? undefined : run('changeModel')}
          />
        )}
        {tokens > 0 && (
          <Chip
            icon="dashboard"
            text={`${tokens.toLocaleString('en', { notation: 'compact' })} tokens${cost}`}
            title={`${usage.inputTokens} in, ${usage.cachedTokens} of them cached; ${usage.outputTokens} out`}
          />
        )}
        {network.length > 0 && (
          <button type="button" class="chip" aria-expanded={showNetwork} onClick={() => setShowNetwork(!showNetwork)}>
            <Icon icon="globe" />
            <span>{`Network: ${network.length - refused} allowed, ${refused} refused`}</span>
          </button>
        )}
        {terminals.map((terminal) => (
          <Chip
            icon="terminal"
            text={terminal}
            title="Open this terminal"
            onClick={run('openTerminal', { terminal })}
            link
          />
        ))}
        {isOwner &&
          ports.map(({ port }) => (
            <Chip icon="open-preview" text={`Preview port ${port}`} onClick={run('preview', { port })} link />
          ))}
      </div>
      <Roster state={state} />
      {showNetwork && <Decisions decisions={network} />}
    </>
  );
}

function Roster({ state: { members, room } }: { state: PanelState }): VNode | null {
  const online = useStore(({ live }) => live.presence?.online);
  if (!members || !room) return null;
  return (
    <div class="chips" role="group" aria-label="In the room">
      {!room.connected && (
        <Chip
          icon="debug-disconnect"
          text={`The ${room.role === 'owner' ? 'relay' : 'room'} is out of reach. Trying again.`}
          alarm
        />
      )}
      {members.map(({ name, role, agent }) => (
        <Chip
          icon={agent ? 'hubot' : 'person'}
          text={[name === room.you ? 'you' : name, name !== role && role, !online?.includes(name) && 'offline']
            .filter(Boolean)
            .join(' · ')}
          onClick={room.role === 'owner' && role !== 'owner' ? run('manageMember', { member: name }) : undefined}
        />
      ))}
    </div>
  );
}

interface ChipProps {
  icon: string;
  text: string;
  title?: string;
  alarm?: boolean;
  link?: boolean;
  /** Hidden in a narrow panel. */
  minor?: boolean;
  onClick?(): void;
}

function Chip({ icon, text, title, alarm, link, minor, onClick }: ChipProps): VNode {
  const Tag = onClick ? 'button' : 'span';
  return (
    <Tag
      class={['chip', alarm && 'alarm', link && 'link', minor && 'minor'].filter(Boolean).join(' ')}
      title={title}
      onClick={onClick}
    >
      <Icon icon={icon} />
      <span>{text}</span>
    </Tag>
  );
}

function Decisions({ decisions }: { decisions: NetworkDecision[] }): VNode {
  return (
    <ul class="list decisions" tabIndex={0} aria-label="Network decisions">
      {decisions.map(({ target, allowed, reason, count }) => (
        <li>
          <Icon
            icon={allowed ? 'check' : 'circle-slash'}
            tone={allowed ? 'good' : 'error'}
            label={allowed ? 'allowed' : 'refused'}
          />
          <span>
            <code>{target}</code> {count > 1 && `×${count}`} <span class="source">{reason}</span>
          </span>
        </li>
      ))}
    </ul>
  );
}
