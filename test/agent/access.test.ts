// How a request gets to its provider: addresses, credentials, the user's proxy and the authorities they trust.
import { createHash, createHmac, generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { findModels } from '../../companion/agent';
import { providerOf } from '../../companion/agent/models';
import { createAuthority } from '../../companion/egress/authority';
import { afterThisTest, tempDir, writeFiles } from '../support/folders';
import { serve } from '../support/model';
import { serviceOf, startService, type Api, type Received } from './services';
import { deskSession, FINISH, PLAN } from './support';

const KEYS = {
  ...{ OPENAI_API_KEY: 'k', ANTHROPIC_API_KEY: 'k', GEMINI_API_KEY: 'k', OPENROUTER_API_KEY: 'k', AZURE_API_KEY: 'k' },
  ...{ AWS_BEARER_TOKEN_BEDROCK: 'k', GOOGLE_OAUTH_ACCESS_TOKEN: 'k', GOOGLE_CLOUD_PROJECT: 'p', HOME: '/nonexistent' },
};

/** A proxy that answers every tunnel itself, under a certificate of its own authority. It dials nothing. */
async function inspectingProxy(listener: RequestListener) {
  const authority = await createAuthority();
  const plain = createServer(listener);
  const secure = createSecureServer(
    { SNICallback: async (name, done) => done(null, await authority.contextFor(name)) },
    listener,
  );
  const tunnels: [string?, string?][] = [];
  const proxy = createServer().on('connect', ({ url, headers }, socket) => {
    tunnels.push([url, headers['proxy-authorization']]);
    afterThisTest(() => void socket.destroy());
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    (url!.endsWith(':443') ? secure : plain).emit('connection', socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  afterThisTest(() => void proxy.close());
  const dir = tempDir();
  writeFiles(dir, { 'company.pem': authority.certificate });
  const address = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  return { tunnels, address, env: { HTTPS_PROXY: `http://me:pw@${address}`, SSL_CERT_FILE: join(dir, 'company.pem') } };
}

describe('behind a proxy that inspects TLS', () => {
  const baseUrl = 'https://models.localhost';

  test.each<[string, Api]>([
    ['openai/x', 'chat'],
    ['azure/x', 'responses'],
    ['anthropic/x', 'messages'],
    ['google/x', 'gemini'],
    ['bedrock/x', 'converse'],
  ])("%s is reached with the user's authority", async (id, api) => {
    const { env, tunnels } = await inspectingProxy(serviceOf(api, [PLAN, FINISH]).listener);
    expect(await deskSession({ model: { id, baseUrl } }, { env: { ...KEYS, ...env } }).work()).toEqual({
      reason: 'finished',
    });
    expect(tunnels[0]).toEqual(['models.localhost:443', `Basic ${btoa('me:pw')}`]);
  });

  test('models are listed', async () => {
    const { env } = await inspectingProxy((_request, response) => response.end('{"data": [{"id": "x"}]}'));
    const addresses = { OPENAI_BASE_URL: baseUrl, OLLAMA_HOST: baseUrl };
    expect(await findModels({ ...env, ...addresses }, deskSession({}).host.editors)).toMatchObject([
      { id: 'openai/x' },
    ]);
  });

  test('without the authority nothing is sent, and the way out is named', async () => {
    const { listener, requests } = serviceOf('chat', [PLAN]);
    const { env } = await inspectingProxy(listener);
    const stop = await deskSession(
      { model: { id: 'openai/x', baseUrl } },
      { env: { HTTPS_PROXY: env.HTTPS_PROXY } },
    ).work();
    expect([stop.text, requests]).toEqual([expect.stringMatching(/not trusted.*NODE_EXTRA_CA_CERTS/), []]);
  });

  test('a server on this machine is still reached directly', async () => {
    const { address, tunnels } = await inspectingProxy(serviceOf('chat', [PLAN, FINISH]).listener);
    const local = await startService('chat', [PLAN, FINISH]);
    for (const baseUrl of [local.address, local.address.replace('127.0.0.1', 'models.localhost')]) {
      const session = deskSession({ model: { id: 'openai/x', baseUrl } }, { env: { ALL_PROXY: address } });
      expect(await session.work()).toEqual({ reason: 'finished' });
    }
    expect(new Set(tunnels.map(([url]) => url!.split(':')[0]))).toEqual(new Set(['models.localhost']));
  });
});

// Opening a model sends nothing.
test.each<[string, Record<string, string>, string]>([
  ['openai/x', {}, 'https://api.openai.com/v1'],
  ['google/x', {}, 'https://generativelanguage.googleapis.com/v1beta'],
  ['openrouter/a/b', {}, 'https://openrouter.ai/api/v1'],
  ['azure/x', { AZURE_RESOURCE_NAME: 'r' }, 'https://r.openai.azure.com/openai/v1'],
  [
    'azure/x',
    { AZURE_OPENAI_ENDPOINT: 'https://r.test/openai/deployments/x/chat/completions?api-version=1' },
    'https://r.test/openai/v1',
  ],
  ['bedrock/x', { AWS_REGION: 'eu-west-1' }, 'https://bedrock-runtime.eu-west-1.amazonaws.com'],
  ['vertex/gemini', {}, 'https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/google'],
  [
    'vertex/claude',
    { GOOGLE_CLOUD_LOCATION: 'us-east5' },
    'https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic',
  ],
  [
    'vertex/gemini',
    { GOOGLE_OAUTH_ACCESS_TOKEN: '', GOOGLE_VERTEX_API_KEY: 'k' },
    'https://aiplatform.googleapis.com/v1/publishers/google',
  ],
])('%s with %j is at %s', async (id, env, address) => {
  const { provider, access } = providerOf({ id }, { ...KEYS, ...env });
  expect((await provider.open(access, deskSession({}).host.editors, new AbortController().signal)).billedAt).toBe(
    address,
  );
});

test('a location cannot send the key to another host', () => {
  expect(() => providerOf({ id: 'vertex/x' }, { ...KEYS, GOOGLE_CLOUD_LOCATION: 'example.test/' })).toThrow(
    'only letters',
  );
});

describe('Bedrock signs with', () => {
  /** Signature Version 4, as AWS documents it. Gives the key and region, if the signature is that secret's. */
  function signerOf({ url, headers, text }: Received, secret: string) {
    const [, key, scope, names, signature] = /Credential=(\w+)\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/.exec(
      headers.authorization!,
    )!;
    const hash = (value: string) => createHash('sha256').update(value).digest('hex');
    const lines = names!.split(';').map((name) => `${name}:${headers[name]}\n`);
    const canonical = ['POST', url.replaceAll('%', '%25'), '', lines.join(''), names, hash(text)].join('\n');
    const steps = [
      ...scope!.split('/'),
      ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, hash(canonical)].join('\n'),
    ];
    const signed = steps.reduce(
      (sum, step) => createHmac('sha256', sum).update(step).digest(),
      Buffer.from(`AWS4${secret}`),
    );
    return signed.toString('hex') === signature && [key, scope!.split('/')[1], headers['x-amz-security-token']];
  }

  async function workWith(env: Record<string, string>, files: Record<string, string> = {}) {
    const HOME = tempDir();
    writeFiles(HOME, { aws: '', ...files });
    chmodSync(join(HOME, 'aws'), files.aws ? 0o755 : 0o644);
    const { address, requests } = await startService('converse', [PLAN, FINISH]);
    const model = { id: 'bedrock/us.amazon.nova-pro-v1:0', baseUrl: address };
    const { text } = await deskSession({ model }, { env: { HOME, PATH: HOME, ...env } }).work();
    return requests[1] ? signerOf(requests[1], 'secret') : text;
  }

  test("the caller's variables", async () => {
    const env = {
      AWS_ACCESS_KEY_ID: 'A',
      AWS_SECRET_ACCESS_KEY: 'secret',
      AWS_SESSION_TOKEN: 't',
      AWS_REGION: 'eu-west-1',
    };
    expect(await workWith(env)).toEqual(['A', 'eu-west-1', 't']);
  });

  test('the keys and region of a profile', async () => {
    const files = {
      '.aws/credentials':
        '[default]\r\naws_access_key_id = WRONG\r\n[work]\r\naws_access_key_id = B\r\naws_secret_access_key = secret\r\n',
      '.aws/config': '# Mine\n[profile work]\nregion = ap-south-1\n',
    };
    expect(await workWith({ AWS_PROFILE: 'work' }, files)).toEqual(['B', 'ap-south-1', undefined]);
    expect(await workWith({ AWS_PROFILE: 'other' }, files)).toContain('no AWS profile named other');
  });

  test('what the AWS CLI exports for any other profile', async () => {
    const sso = { '.aws/config': '[default]\nsso_session = company\nregion = us-west-2\n' };
    const keys = '{"Version": 1, "AccessKeyId": "C", "SecretAccessKey": "secret", "SessionToken": "t"}';
    expect(await workWith({}, { ...sso, aws: `#!/bin/sh\necho '${keys}'` })).toEqual(['C', 'us-west-2', 't']);
    expect(await workWith({}, { ...sso, aws: '#!/bin/sh\necho Token has expired >&2; exit 255' })).toContain(
      'Token has expired',
    );
    expect(await workWith({}, sso)).toContain('needs the AWS CLI');
  });
});

describe('Vertex gets a token, through the proxy, for', () => {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const private_key = privateKey.export({ type: 'pkcs8', format: 'pem' });

  test.each([
    [
      'a log-in',
      { type: 'authorized_user', client_id: 'c', client_secret: 's', refresh_token: 'r', quota_project_id: 'p' },
      'refresh_token=r',
    ],
    [
      'a service account',
      { type: 'service_account', client_email: 'a@example.com', private_key, project_id: 'p' },
      'assertion=',
    ],
  ])('%s', async (_title, credentials, grant) => {
    const grants: string[] = [];
    const { env } = await inspectingProxy(async (request, response) => {
      grants.push(await readText(request));
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end('{"access_token": "fresh", "expires_in": 3600}');
    });
    const { listener, requests } = serviceOf('gemini', [PLAN, FINISH]);
    const HOME = tempDir();
    const file = JSON.stringify({ ...credentials, token_uri: 'https://tokens.localhost/token' });
    writeFiles(HOME, { '.config/gcloud/application_default_credentials.json': `\uFEFF${file}` });
    const session = deskSession(
      { model: { id: 'vertex/gemini-3.5-flash', baseUrl: await serve(listener) } },
      { env: { ...env, HOME } },
    );
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(grants).toEqual([expect.stringContaining(grant)]);
    expect(requests[1]).toMatchObject({
      url: expect.stringContaining('/projects/p/'),
      headers: { authorization: 'Bearer fresh' },
    });
  });
});
