// The built program, whose providers are files of their own that it loads on first use.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';
import { serve } from '../support/model';
import { startService, type Api } from './services';
import { FINISH, PLAN, run } from './support';

describe('the command line', () => {
  requirePrograms('bwrap', 'tmux');
  const { defer, cleanUp } = cleanUps();
  let porch: ReturnType<typeof testHome>;
  beforeAll(async () => {
    porch = testHome({}, defer);
    // Keys of whoever started the companion must never stand in for a caller's.
    const env = { ANTHROPIC_API_KEY: 'wrong', AWS_BEARER_TOKEN_BEDROCK: 'wrong', OPENAI_API_KEY: 'wrong' };
    await porch.cli(['start', '--dir', makeProject(undefined, defer)], { env });
  });
  afterAll(cleanUp);

  async function credentials() {
    const token_uri = await serve((_request, response) =>
      response.writeHead(200, { 'content-type': 'application/json' }).end('{"access_token": "t", "expires_in": 3600}'),
    );
    const dir = tempDir();
    const login = { type: 'authorized_user', client_id: 'c', client_secret: 's', refresh_token: 'r', token_uri };
    writeFiles(dir, {
      google: JSON.stringify(login),
      aws: '[default]\naws_access_key_id=A\naws_secret_access_key=s\n',
    });
    return {
      ...{ GOOGLE_APPLICATION_CREDENTIALS: join(dir, 'google'), GOOGLE_CLOUD_PROJECT: 'p' },
      ...{ AWS_SHARED_CREDENTIALS_FILE: join(dir, 'aws'), AWS_CONFIG_FILE: join(dir, 'none') },
    };
  }

  test.each<[string, Api, string[], string]>([
    ['openai/gpt-5.6-sol', 'responses', ['--api', 'responses'], '"effort":"high"'],
    ['anthropic/claude-fable-5-1', 'messages', [], '"effort":"high"'],
    ['vertex/gemini-3.5-flash', 'gemini', [], '"thinkingLevel":"high"'],
    ['bedrock/us.anthropic.claude-opus-5', 'converse', [], '"effort":"high"'],
  ])('runs %s at an effort', async (id, api, flags, effort) => {
    const { address, requests } = await startService(api, [PLAN, run('touch b'), FINISH]);
    const model = ['--model', id, '--base-url', address, '--effort', 'high', ...flags];
    const args = ['run', 'Write b', '--dir', makeProject(), '--check', 'test -f b', '--json', ...model];
    const { stdout } = await porch.cli(args, { env: await credentials() });
    expect(JSON.parse(stdout)).toMatchObject({ outcome: 'verified', files: ['b'] });
    expect(requests[2]!.text).toContain(effort);
    expect(JSON.stringify(requests[2]!.headers)).not.toContain('wrong');
  });

  test('refuses an effort that does not exist, or that nothing would use', async () => {
    const start = (...flags: string[]) => porch.cli(['run', 'Do it', '--dir', makeProject(), ...flags]);
    expect(await start('--effort', 'huge')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('xhigh') });
    expect(await start('--effort', 'low', '--agent', 'codex')).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('built-in'),
    });
  });

  test("lays a flag over the settings' model, whose reasoning outlasts the companion", async () => {
    const own = testHome();
    const { address, requests } = await startService('openrouter', [PLAN, run('touch b'), FINISH]);
    const model = { id: 'openrouter/google/gemini-3.5-flash', baseUrl: address, effort: 'high' };
    writeFiles(own.home.configDir, { 'settings.jsonc': JSON.stringify({ model }) });
    await own.cli(['run', 'Write b', '--dir', makeProject(), '--name', 'b', '--effort', 'low', '--max-steps', '2']);
    await own.cli(['companion', 'stop']);
    await own.json('resume', 'b');
    await (await own.client()).request('session.say', { session: 'b', text: 'Go on', intent: 'task' });
    await expect.poll(() => requests.length).toBeGreaterThan(2);
    expect(requests[2]!.body).toMatchObject({ reasoning: { effort: 'low' } });
    expect(requests[2]!.text).toMatch(/signed-1.*signed-2/);
  });
});
