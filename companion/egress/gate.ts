import { networkInterfaces } from 'node:os';
import { SandporchError } from '../protocol/errors';
import type { Environment } from '../protocol/shapes';
import { kindOfAddress } from './addresses';
import type { Approvals } from './approvals';
import type { DecisionLog } from './decisions';
import { NEEDS_PRIVATE, type Policy, type RequestLine } from './policy';
import type { Resolver } from './resolver';
import { formatTarget, type Target } from './target';
import { type Upstream, upstreamFor } from './upstream';

export interface Attempt {
  target: Target;
  secure: boolean;
  request?: RequestLine;
  /** `approved`: the user allowed the tunnel that carries this request. `own-server`: the user set this address. */
  pass?: 'approved' | 'own-server';
  /** Fires when nobody waits any more. Without it, the user is not asked. */
  waiting?: AbortSignal;
}

/** A target that has passed every check, and how to connect to it. */
export interface Route extends Target {
  /** The addresses that were checked, and the only ones to connect to. Empty if only the upstream proxy knows them. */
  addresses: string[];
  isPrivate: boolean;
  upstream?: Upstream;
}

type AllowedAs = Parameters<Policy['addressDenialReason']>[2];

/** Checks every outbound connection: against the rules, with the user, and then by the addresses that DNS gives. */
export class Gate {
  constructor(
    private readonly policy: Policy,
    private readonly approvals: Approvals,
    private readonly resolver: Resolver,
    private readonly decisions: DecisionLog,
    private readonly env: Environment,
  ) {}

  /** Throws `refused`, or `network` for a name with no address. */
  async admit(attempt: Attempt): Promise<Route> {
    const { target, secure } = attempt;
    const { reason, allowedAs } = await this.permission(attempt);
    const own = ownAddresses();
    const checked = (await this.resolver.resolve(target.host)).map((address) => {
      const kind = kindOfAddress(address, own);
      return { address, kind, denial: this.policy.addressDenialReason({ ...target, host: address }, kind, allowedAs) };
    });
    // A name with one forbidden address is refused whole, since an upstream proxy might pick that one.
    const forbidden = checked.find(({ denial }) => denial && (denial !== NEEDS_PRIVATE || allowedAs !== 'named'));
    if (forbidden?.denial) throw this.refuse(target, forbidden.denial);
    // The user allowed a name, and could not know where it leads, so a private address is a question of its own.
    const inside = checked.find(({ denial }) => denial);
    if (inside && !this.policy.mayBePrivate(target)) {
      const approval = attempt.waiting && (await this.approvals.request(target, attempt.waiting, inside.address));
      if (!approval?.allowed) throw this.refuse(target, approval?.reason ?? NEEDS_PRIVATE);
    }
    this.decisions.record(target, true, reason);

    const upstream = upstreamFor(target, secure, this.env);
    if (checked.length === 0 && !upstream) {
      throw new SandporchError(
        'network',
        `Sandporch found no address for ${target.host}. Check the name, or the host may be offline.`,
      );
    }
    const isPrivate = checked.length > 0 && checked.every(({ kind }) => kind !== 'public');
    return { ...target, addresses: checked.map(({ address }) => address), isPrivate, upstream };
  }

  /** Logs a refusal and gives the error to throw. */
  refuse(target: Target, reason: string): SandporchError {
    this.decisions.record(target, false, reason);
    return new SandporchError('refused', `Sandporch refused ${formatTarget(target)}: ${reason}.`);
  }

  private async permission({
    target,
    request,
    pass,
    waiting,
  }: Attempt): Promise<{ reason: string; allowedAs: AllowedAs }> {
    if (pass === 'own-server' || this.policy.isModelServer(target)) {
      const denial = this.policy.ownServerDenialReason(target);
      if (denial) throw this.refuse(target, denial);
      return {
        reason: pass === 'own-server' ? "a server in the user's settings" : "the user's model server",
        allowedAs: 'own-server',
      };
    }
    const judged = this.policy.judge(target, request);
    if (judged.verdict === 'deny') throw this.refuse(target, judged.reason);
    if (judged.verdict === 'allow')
      return { reason: judged.reason, allowedAs: judged.onlyPublic ? 'only-public' : 'named' };
    if (pass === 'approved' && !judged.downloadsOnly)
      return { reason: 'allowed by the user, once', allowedAs: 'named' };
    if (!waiting) throw this.refuse(target, 'it is not on the allow-list, so using it needs the approval of the user');
    const { allowed, reason } = await this.approvals.request(target, waiting);
    if (!allowed) throw this.refuse(target, reason);
    return { reason, allowedAs: 'named' };
  }
}

function ownAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((entries = []) => entries.map(({ address }) => address));
}
