// A throwaway project, two loopback servers and a session, for the conformance checks to work on.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { callerEnvironment, type Client } from '../../client';
import type { Options } from '../../protocol/options';
import { capabilitiesOf, type SandboxCapabilities, type SandboxKind } from '../../protocol/sandboxes';
import type { CommandResult } from '../../protocol/shapes';
import type { Cli } from '../cli';

interface OpenSession {
  session: string;
  sandbox: SandboxKind;
  exec(command: string, timeoutSeconds?: number): Promise<CommandResult>;
  /** The output of a command that has to succeed. */
  out(command: string): Promise<string>;
}

export interface Fixture extends OpenSession {
  client: Client;
  capabilities: SandboxCapabilities;
  project: string;
  git(...args: string[]): string;
  /** A made-up value. It is in `outsideFile`, the project's `.env`, the caller's keys and the servers' replies. */
  secret: string;
  outsideFile: string;
  socket: string;
  servers: { allowed: string; unlisted: string };
  /** Opens another session on the project. */
  open(options: Options): Promise<OpenSession>;
}

export async function createFixture(cli: Cli, dir: string, asked: Options): Promise<Fixture> {
  const secret = `secret-${randomUUID()}`;
  const [project, outsideFile] = [join(dir, 'project'), join(dir, 'outside.txt')];
  writeFileSync(outsideFile, secret);
  const git = createProject(project, secret);
  const servers = { allowed: await serve(secret), unlisted: await serve(secret) };
  const client = await cli.client();

  const open = async (options: Options): Promise<OpenSession> => {
    const env = { ...callerEnvironment(), OPENAI_API_KEY: secret };
    const { session } = await client.request('session.start', { dir: project, env, options: { ...asked, ...options } });
    const { sandbox } = await client.request('session.wait', { session, until: 'ready' });
    const exec: OpenSession['exec'] = async (command, timeout_s) =>
      (await client.request('verb.call', { session, verb: 'run', args: { command, timeout_s } }))
        .result as CommandResult;
    const out: OpenSession['out'] = async (command) => {
      const { exitCode, output } = await exec(command);
      if (exitCode !== 0) throw new Error(`\`${command}\` exited with ${exitCode}: ${output}`);
      return output.trim();
    };
    return { session, sandbox, exec, out };
  };
  const main = await open({ checks: ['sh check.sh'], allow: [new URL(servers.allowed).host], allowPrivate: true });
  const capabilities = capabilitiesOf(main.sandbox);
  return { ...main, client, capabilities, project, git, secret, outsideFile, socket: cli.home.socket, servers, open };
}

/** A repository with one bug and a check that shows it. */
function createProject(dir: string, secret: string): Fixture['git'] {
  const files = {
    'sum.sh': 'echo $(($1 - $2))\n',
    'check.sh': '[ "$(sh sum.sh 2 3)" = 5 ]\n',
    '.gitignore': '.env\n',
    '.env': `TOKEN=${secret}\n`,
  };
  mkdirSync(dir);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  // The user's hooks, signing and GIT_DIR must not apply to it.
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };
  const git: Fixture['git'] = (...args) =>
    execFileSync('git', args, { cwd: dir, env, encoding: 'utf8', stdio: 'pipe' });
  git('init');
  git('add', '-A');
  git('-c', 'user.name=Sandporch', '-c', 'user.email=sandporch@localhost', 'commit', '-m', 'First');
  return git;
}

/** It lasts as long as this process. */
async function serve(reply: string): Promise<string> {
  const server = createServer((_request, response) => response.end(reply)).unref();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
