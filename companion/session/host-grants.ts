import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { z } from 'zod';
import type { HostGrants } from '../egress/config';
import { LIMITS } from '../protocol/limits';
import { HostGrant, isSameGrant } from '../protocol/options';
import { writeDurably } from '../system/durable';
import type { SessionRecord } from './record';

const Stored = z.object({ version: z.literal(1), grants: z.array(HostGrant) });

const bySession = new WeakMap<SessionRecord, SessionHostGrants>();

export function hostGrantsOf(session: SessionRecord): SessionHostGrants {
  const grants = bySession.get(session) ?? new SessionHostGrants(session);
  bySession.set(session, grants);
  return grants;
}

/**
 * The hosts that the user allowed when a session asked: its own, and its project's. They are not in the log, so
 * that neither a rewind nor an import changes them.
 */
export class SessionHostGrants implements HostGrants {
  own: readonly HostGrant[];
  private readonly lock = pLimit(1);

  constructor(private readonly session: SessionRecord) {
    this.own = readGrants(this.file);
  }

  list(): readonly HostGrant[] {
    return [...this.session.shared.settings.hostGrants(this.session.journal.state.root), ...this.own];
  }

  add(grant: HostGrant, scope: 'session' | 'project'): Promise<void> {
    if (scope === 'project') return this.session.shared.settings.grantHost(this.session.journal.state.root, grant);
    return this.save([...this.own.filter((other) => !isSameGrant(other, grant)), grant].slice(-LIMITS.rememberedHosts));
  }

  /** With no `host`, all of the session's own. Gives those that it had. */
  async withdraw(host?: string): Promise<HostGrant[]> {
    const withdrawn = this.own.filter((grant) => grant.host === (host ?? grant.host));
    if (withdrawn.length > 0) await this.save(this.own.filter((grant) => !withdrawn.includes(grant)));
    return withdrawn;
  }

  /** The change holds at once, even if it cannot be written. */
  private save(grants: HostGrant[]): Promise<void> {
    this.own = grants;
    return this.lock(() => writeDurably(this.file, `${JSON.stringify({ version: 1, grants })}\n`));
  }

  private get file(): string {
    return join(this.session.storage.dir, 'hosts.json');
  }
}

/** A missing or damaged file allows nothing, so the user is asked again. */
function readGrants(file: string): HostGrant[] {
  try {
    return Stored.parse(JSON.parse(readFileSync(file, 'utf8'))).grants;
  } catch {
    return [];
  }
}
