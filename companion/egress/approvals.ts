import { messageOf } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { HostGrant } from '../protocol/options';
import { NEEDS_PRIVATE } from './policy';
import { formatTarget, type Target } from './target';
import type { EgressConfig } from './config';

export interface Approval {
  allowed: boolean;
  reason: string;
}

interface OpenQuestion {
  answer: Promise<Approval>;
  withdraw: AbortController;
  waiting: number;
}

const CHOICES = [
  { id: 'once', label: 'Allow once' },
  { id: 'session', label: 'Allow for this session' },
  { id: 'project', label: 'Allow for this project' },
  { id: 'no', label: 'Refuse' },
];
/** Programs retry, and the user should not have to say no to each try. */
const REFUSAL_LASTS_MS = 60_000;
const SAID_NO: Approval = { allowed: false, reason: 'the user said no. Go on without it' };

/** Asks the user about hosts, once for all the connections that wait on the same one. */
export class Approvals {
  private readonly open = new Map<string, OpenQuestion>();
  private readonly refused = new Set<string>();

  constructor(private readonly config: Pick<EgressConfig, 'ask' | 'grants' | 'emit'>) {}

  /**
   * Asks about an unlisted host, or with `privateAddress`, about an allowed one that turned out to be there.
   * The question is withdrawn when the `signal` of everyone who waits on it has fired.
   */
  async request(target: Target, signal: AbortSignal, privateAddress?: string): Promise<Approval> {
    const grant: HostGrant = { host: formatTarget(target), ...(privateAddress && { private: true }) };
    const key = JSON.stringify(grant);
    if (this.refused.has(grant.host)) return SAID_NO;
    if (signal.aborted || (!this.open.has(key) && this.open.size >= LIMITS.openHostQuestions)) return unanswered(grant);
    const question = this.open.get(key) ?? this.ask(grant, privateAddress);
    if (!this.open.has(key)) void question.answer.finally(() => this.open.delete(key));
    this.open.set(key, question);
    const leave = (): void => {
      if (--question.waiting === 0) question.withdraw.abort();
    };
    question.waiting++;
    signal.addEventListener('abort', leave, { once: true });
    return question.answer.finally(() => signal.removeEventListener('abort', leave));
  }

  private ask(grant: HostGrant, privateAddress: string | undefined): OpenQuestion {
    const withdraw = new AbortController();
    const text = privateAddress
      ? `${grant.host} is at ${privateAddress}, on this machine or your private network. Allow it there?`
      : `Allow a connection to ${grant.host}?`;
    // Each request in a tunnel has its address checked again, so "once" could not cover a whole connection.
    const choices = privateAddress ? CHOICES.slice(1) : CHOICES;
    const answer = this.config
      .ask({ topic: 'network', text, subject: grant.host, choices }, withdraw.signal)
      .catch(() => undefined)
      .then((choice) => this.apply(choice, grant));
    return { answer, withdraw, waiting: 0 };
  }

  private async apply(choice: string | undefined, grant: HostGrant): Promise<Approval> {
    if (choice === undefined) return unanswered(grant);
    if (choice === 'once') return { allowed: true, reason: 'allowed by the user, once' };
    if (choice !== 'session' && choice !== 'project') {
      this.refused.add(grant.host);
      setTimeout(() => this.refused.delete(grant.host), REFUSAL_LASTS_MS).unref();
      return SAID_NO;
    }
    const { grants, emit } = this.config;
    await grants.add(grant, choice).catch(async (error: unknown) => {
      if (choice === 'project') await grants.add(grant, 'session').catch(() => undefined);
      const text = `${grant.host} is allowed for now, but the choice could not be saved: ${messageOf(error)}`;
      emit({ kind: 'notice', level: 'warning', text });
    });
    return { allowed: true, reason: `allowed by the user, for this ${choice}` };
  }
}

function unanswered(grant: HostGrant): Approval {
  const unlisted = `it is not on the allow-list, and nobody is there to approve it. Go on without it, or ask the user to add --allow ${grant.host}`;
  return { allowed: false, reason: grant.private ? NEEDS_PRIVATE : unlisted };
}
