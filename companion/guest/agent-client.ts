/**
 * The `sandporch` command of a sandbox. `call` sends its arguments as one line, and prints the answer. `mcp FILE`
 * serves the tools that the file lists over MCP, by the same calls. It is plain Node, since a sandbox has no packages.
 */
export const CLIENT = String.raw`
const [socket, ...words] = process.argv.slice(2).filter((word) => word !== '--json');
const call = (...request) => new Promise((resolve) => {
  let answer = '';
  require('net').connect(socket).setEncoding('utf8').on('data', (text) => (answer += text))
    .on('end', () => resolve(JSON.parse(answer))).write(JSON.stringify(request) + '\n');
});
const methods = {
  initialize: ({ protocolVersion }) =>
    ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'sandporch', version: '1' } }),
  ping: () => ({}),
  'tools/list': () => ({ tools: JSON.parse(require('fs').readFileSync(words[1], 'utf8')) }),
  'tools/call': async ({ name, arguments: args = {} }) => {
    const { ok, text } = await call(name, JSON.stringify(args));
    return { content: [{ type: 'text', text }], isError: !ok };
  },
};
if (words[0] === 'mcp' && words[1]) {
  require('readline').createInterface({ input: process.stdin }).on('line', async (line) => {
    const { id, method, params = {} } = JSON.parse(line.trim() || '{}');
    if (id === undefined || method === undefined) return;
    const answer = Object.hasOwn(methods, method)
      ? { result: await methods[method](params) }
      : { error: { code: -32601, message: 'There is no such method.' } };
    console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
  });
} else if (words[0] === 'call' && words[2]) {
  call(...words.slice(2)).then(({ ok, text }) => {
    (ok ? console.log : console.error)(text);
    process.exitCode = ok ? 0 : 1;
  });
} else {
  console.error('In a sandbox there is only: sandporch call "$SANDPORCH_SESSION" VERB [JSON]');
  process.exit(2);
}
`;
