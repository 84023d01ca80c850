import { request } from 'node:http';
import { expect, test } from 'vitest';
import { startSite, startUpstream } from '../egress/support';
import { requirePrograms } from '../support/engines';
import { scriptedModel } from '../support/model';
import { runSample } from './support';

requirePrograms('bwrap', 'tmux', 'curl');

const DOWNLOADS = `curl -sSf https://registry.test/curl &&
  node -e 'fetch("https://registry.test/fetch").then(() => https.get("https://registry.test/https", (r) => r.resume()))'`;

test("behind a proxy that inspects TLS, the model, the agent's commands and the checks all get through", async () => {
  const { baseUrl } = await scriptedModel([
    { calls: [['plan_tasks', { tasks: ['Mend the total'] }]] },
    { calls: [['run', { command: `${DOWNLOADS} && sed -i 's/item.price/item.price * item.quantity/' src/cart.js` }]] },
    { calls: [['update_task', { id: 1, status: 'done' }]] },
    { calls: [['finish', { summary: 'It multiplies now.' }]] },
  ]);
  // The proxy answers for every name with the company's authority, and only it can find those names.
  const inspector = await startSite((incoming, response) => {
    const { method, headers, url } = incoming;
    if (headers.host !== 'model.test') return void response.end();
    const onward = request(new URL(url!, baseUrl), { method, headers });
    incoming.pipe(onward).on('response', (reply) => reply.pipe(response.writeHead(reply.statusCode!, reply.headers)));
  });
  const proxy = await startUpstream(inspector, 'me:p@ss');
  const { report } = await runSample({
    // Node reads NODE_EXTRA_CA_CERTS by itself, so that one would show nothing.
    env: { HTTPS_PROXY: `http://me:p%40ss@${proxy.address}`, SSL_CERT_FILE: inspector.env.NODE_EXTRA_CA_CERTS },
    flags: [
      ...['--model', 'openai/scripted', '--base-url', 'https://model.test/v1'],
      ...['--allow', 'registry.test', '--check', `${DOWNLOADS} && ! env | grep p%40ss`],
    ],
  });
  expect(report).toMatchObject({ outcome: 'verified', files: ['src/cart.js'] });
  expect(inspector.requests.map(({ url }) => url)).toEqual(
    expect.arrayContaining(['/v1/chat/completions', '/curl', '/fetch', '/https']),
  );
});
