import { messageOf, SandporchError } from '../protocol/errors';
import type { PublishTarget } from '../protocol/options';
import type { Environment } from '../protocol/shapes';
import { Destination } from './destination';
import { UserTools } from './git';
import { Http } from './http';
import { Redactor } from './redact';
import type { ProjectRequest } from './types';

/** What one job uses to reach a project's remotes and their forges. Close it afterwards. */
export class ProjectClient {
  readonly tools: UserTools;
  readonly redactor = new Redactor();
  private readonly http: Http;

  constructor(readonly request: ProjectRequest) {
    this.tools = new UserTools(request);
    this.http = new Http(request.env, request.signal);
  }

  destination(target: PublishTarget = {}, access: { env?: Environment; mayBeAnonymous?: boolean } = {}): Destination {
    const request = { ...this.request, ...access, target: { ...this.request.target, ...target } };
    return new Destination(request, this.tools, this.http, this.redactor);
  }

  /** Runs work whose errors may quote git or a server, and keeps credentials out of them. */
  async redacting<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof SandporchError) error.message = this.redactor.clean(messageOf(error));
      throw error;
    }
  }

  close(): Promise<void> {
    return this.http.close();
  }
}

export async function withProjectClient<T>(
  request: ProjectRequest,
  use: (client: ProjectClient) => Promise<T>,
): Promise<T> {
  const client = new ProjectClient(request);
  try {
    return await client.redacting(() => use(client));
  } finally {
    await client.close();
  }
}
