// An ACP agent on the official SDK. The first word of its task says how it behaves.
import { execSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

const options = [
  { optionId: 'go', name: 'Allow', kind: 'allow_once' },
  { optionId: 'stop', name: 'Reject', kind: 'reject_once' },
];
let turns = 0;
let mcpServers;

async function useTools() {
  const mcp = new Client({ name: 'scripted', version: '1' });
  await mcp.connect(new StdioClientTransport({ ...mcpServers[0], env: {} }));
  const found = [
    await mcp.listTools(),
    await mcp.callTool({ name: 'remote__echo', arguments: { message: 'over MCP' } }),
  ];
  await mcp.close();
  const byCommand = execSync(`sandporch call "$SANDPORCH_SESSION" remote__echo '{"message": "by command"}'`);
  writeFileSync('tools.txt', `${JSON.stringify(found)}${byCommand}`);
}

async function takeTurn({ params: { sessionId, prompt }, client }) {
  const update = (update) => client.notify('session/update', { sessionId, update });
  const say = (text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
  const plan = (status) =>
    update({ sessionUpdate: 'plan', entries: [{ content: 'Write it', priority: 'high', status }] });
  async function run(command) {
    const toolCall = { toolCallId: command, title: command, kind: 'execute', rawInput: { command } };
    await update({ sessionUpdate: 'tool_call', ...toolCall });
    const { outcome } = await client.request('session/request_permission', { sessionId, toolCall, options });
    const allowed = outcome.optionId === 'go';
    const text = allowed ? execSync(command, { encoding: 'utf8' }) : 'refused';
    const content = [{ type: 'content', content: { type: 'text', text } }];
    await update({
      sessionUpdate: 'tool_call_update',
      toolCallId: command,
      status: allowed ? 'completed' : 'failed',
      content,
    });
  }

  const [behaviour] = prompt[0].text.split(/\s/);
  await plan('in_progress');
  await say('Starting.');
  await run(`echo turn ${++turns} | tee made.txt`);
  if (behaviour === 'tools') await useTools();
  if (behaviour === 'destroy') await run('rm -rf .');
  if (behaviour === 'crash') {
    console.error('out of luck');
    process.exit(7);
  }
  if (behaviour === 'babble') process.stdout.write('la la la\n'.repeat(1000));
  if (behaviour === 'hang' || behaviour === 'babble') await new Promise(() => undefined);
  for (let step = 0; behaviour === 'loop'; step++) await run(`echo ${step}`);
  await plan('completed');
  await say('Wrote it.');
  return { stopReason: behaviour === 'refuse' ? 'refusal' : 'end_turn' };
}

console.log('A banner, which is no message.');
acp
  .agent({ name: 'scripted' })
  .onRequest('initialize', () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
  .onRequest('session/new', ({ params }) => (({ mcpServers } = params), { sessionId: 'one' }))
  .onRequest('session/prompt', takeTurn)
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
