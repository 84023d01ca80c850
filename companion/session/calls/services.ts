import { SandporchError } from '../../protocol/errors';
import type { Machine } from '../../sandbox/vm/types';
import type { Delegation } from '../../verbs/delegation-types';
import { inMachine } from '../../verbs/machine';
import type { FinishOutcome, FinishRequest, ServiceName, Services } from '../../verbs/services';
import type { CallContext, VerbContext } from '../../verbs/verb';
import type { Authorship } from '../conversation/authorship';
import type { Questions } from '../conversation/questions';
import { handOff } from '../handoff/handoff';
import type { Running, Runtime } from '../lifecycle/runtime';
import type { Journal } from '../log/journal';
import type { SharedResources } from '../shared-resources';

/** The parts of an open session that serve its verbs. */
export interface SessionParts {
  shared: SharedResources;
  journal: Journal;
  runtime: Runtime;
  questions: Questions;
  authorship: Authorship;
  delegation: Delegation;
  finish(request: FinishRequest, isInReply: boolean, signal: AbortSignal): Promise<FinishOutcome>;
}

/** One call in one session. */
export interface CallScope extends SessionParts {
  context: CallContext;
  /** The built-in agent's model chose the call. */
  isInReply: boolean;
}

/** How long a verb waits for a machine to boot. Each refusal costs the built-in agent a step, so it waits longer. */
const BOOT_WAIT_MS = 2000;
const MODEL_BOOT_WAIT_MS = 120_000;

const PROVIDERS: { [Name in ServiceName]: (scope: CallScope) => Services[Name] | Promise<Services[Name]> } = {
  guest: async (scope) => (await ready(scope)).box.guest,
  terminals: async (scope) => (await ready(scope)).terminals,
  root: (scope) => ({
    require: () => requireRoot(scope),
    async use(work) {
      requireRoot(scope);
      return (await ready(scope)).box.asRoot(work);
    },
  }),
  machine: (scope) => ({
    async reboot() {
      const [machine, { box }] = [await machineOf(scope), await ready(scope)];
      const restarted = scope.runtime.nextRestart(scope.context.signal);
      machine.reboot(box.guest);
      await restarted;
    },
    async requestImageChange(reason) {
      const { state } = scope.journal;
      const image = (inMachine(state) && state.options.image) || (await machineOf(scope)).image;
      scope.shared.sandboxes.images.noteRequest(image, { session: state.name, reason });
      return image;
    },
  }),
  desktop: async (scope) => (await machineOf(scope)).desktop(scope.context.signal),
  egress: ({ runtime }) => runtime.egress,
  web: ({ runtime }) => runtime.web,
  user: ({ questions, context: { signal } }) => ({
    ask: (question) => questions.ask(question, signal),
    requireApproval: (question) => questions.requireApproval(question, signal),
  }),
  branch: ({ runtime }) => ({ commit: (message) => runtime.commit({ kind: 'named', message }) }),
  delegation: ({ delegation }) => delegation,
  handoff:
    ({ shared, journal, context }) =>
    (request) =>
      handOff(shared, journal, context.by, request),
  finish:
    ({ finish, isInReply, context }) =>
    (request) =>
      finish(request, isInReply, context.signal),
};

/** The call's context with these services. Those that need the sandbox wait until it is ready. */
export async function provide<Needs extends ServiceName>(
  needs: readonly Needs[],
  scope: CallScope,
): Promise<VerbContext<Needs>> {
  const services = await Promise.all(needs.map(async (name) => [name, await PROVIDERS[name](scope)] as const));
  return { ...scope.context, ...Object.fromEntries(services) } as VerbContext<Needs>;
}

function ready({ runtime, journal, context, isInReply }: CallScope): Promise<Running> {
  const running = runtime.ready(context.signal);
  if (runtime.now || !inMachine(journal.state)) return running;
  const late = new SandporchError(
    'refused',
    'Nothing was done: the virtual machine is still starting. Wait, and try again.',
  );
  return new Promise((resolve, reject) => {
    const timer = setTimeout(reject, isInReply ? MODEL_BOOT_WAIT_MS : BOOT_WAIT_MS, late);
    void running.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

async function machineOf(scope: CallScope): Promise<Machine> {
  const machine = inMachine(scope.journal.state) && (await ready(scope)).box.machine;
  if (machine) return machine;
  throw new SandporchError(
    'refused',
    'That needs a virtual machine, which this is not. The user can start one with --sandbox vm.',
  );
}

function requireRoot({ journal, context }: CallScope): void {
  const { members, steeredWithoutRoot } = journal.state;
  const member = members?.find(({ name }) => name === context.by);
  if (member ? member.root : !(context.isAgent && steeredWithoutRoot)) return;
  const who = member ? 'You may' : 'A member who gave you orders may';
  throw new SandporchError('refused', `${who} not use root. The owner can grant that with --root.`);
}
