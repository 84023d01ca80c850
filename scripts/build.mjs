// Bundles each program into dist/. Pass names (cli, guest, ...) to build only those.
import { chmodSync, cpSync, existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const node = (name, entry, options) => ({
  entryPoints: [entry],
  outfile: `dist/${name}.cjs`,
  platform: 'node',
  format: 'cjs',
  target: 'node20',
  mainFields: ['module', 'main'],
  // Optional speed-ups of `ws`, which it loads only when they are there.
  external: ['vscode', 'bufferutil', 'utf-8-validate'],
  ...options,
});

const page = (name, entry) => ({
  entryPoints: [entry],
  outfile: `dist/${name}.js`,
  format: 'esm',
  loader: { '.ttf': 'file' },
  minify: true,
});

/** Large packages that few sessions need. Each is a file of its own, so that the companion starts without reading it. */
const LATE = [
  '@agentclientprotocol/sdk',
  '@ai-sdk/amazon-bedrock',
  '@ai-sdk/anthropic',
  '@ai-sdk/google',
  '@ai-sdk/openai',
  '@ai-sdk/openai-compatible',
  '@ai-sdk/openai-compatible/internal',
  '@babel/parser',
  '@kubernetes/client-node',
  '@lezer/go',
  '@lezer/python',
  '@modelcontextprotocol/sdk/client/index.js',
  '@modelcontextprotocol/sdk/client/sse.js',
  '@modelcontextprotocol/sdk/client/streamableHttp.js',
  '@peculiar/x509',
  '@pydantic/genai-prices',
  '@serenity-kit/opaque',
  '@smithy/shared-ini-file-loader',
  'csv-parse/sync',
  'fast-xml-parser',
  'google-auth-library',
  'libsodium-wrappers',
  'ollama-ai-provider-v2',
  'smol-toml',
  'tap-parser',
  'undici',
  'ws',
  'yaml',
];
const fileOf = (name) => name.replace('@', '').replaceAll('/', '-');
const loadingLate = {
  supported: { 'dynamic-import': false },
  plugins: [
    {
      name: 'late',
      setup: ({ onResolve }) =>
        onResolve({ filter: /^[^.]/ }, ({ path }) =>
          LATE.includes(path) ? { path: `./late/${fileOf(path)}.cjs`, external: true } : undefined,
        ),
    },
  ],
};

/** Otherwise each file that imports the editor's API asks for it and copies it, during activation. */
const oneVscode = {
  name: 'one-vscode',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^vscode$/ }, ({ path, namespace }) =>
      namespace === 'api' ? { path, external: true } : { path, namespace: 'api' },
    );
    onLoad({ filter: /./, namespace: 'api' }, () => ({ contents: "export * from 'vscode';" }));
  },
};

/** What the companion sends into a sandbox to read its test runners' reports. */
const HOOKS = ['node/preload.ts', 'python/*.py', 'go/go-test.ts', 'cargo/cargo-test.ts', '*.gradle'];

const bundles = {
  cli: node('cli', 'companion/cli/main.ts', { banner: { js: '#!/usr/bin/env node' } }),
  exec: node('exec', 'companion/cli/exec-alone.ts', loadingLate),
  commands: node('commands', 'companion/cli/all-commands.ts', loadingLate),
  mcp: node('mcp', 'companion/cli/mcp/server.ts'),
  relay: node('relay', 'companion/rooms/relay/server.ts'),
  companion: node('companion', 'companion/server/main.ts', loadingLate),
  ...Object.fromEntries(LATE.map((name) => [name, node(`late/${fileOf(name)}`, name)])),
  guest: node('guest', 'companion/guest/main.ts', { minifySyntax: true }),
  'guest-windows': node('guest-windows', 'companion/guest/windows/main.ts', { mainFields: ['main'] }),
  'console-leader': node('console-leader', 'companion/guest/windows/leader.ts'),
  // They run in a project's own Node, which may be old.
  hooks: node('hooks', undefined, {
    entryPoints: HOOKS.map((name) => `./companion/guest/proof/hooks/${name}`),
    outfile: undefined,
    outdir: 'dist/hooks',
    entryNames: '[name]',
    outExtension: { '.js': '.cjs' },
    loader: { '.py': 'copy', '.gradle': 'copy' },
    target: 'node14',
    supported: { 'dynamic-import': true },
  }),
  reader: node('reader', 'companion/web/reader-worker.ts'),
  viewer: node('viewer', 'companion/terminal/viewers/pty-main.ts'),
  extension: node('extension', 'extension/main.ts', { ...loadingLate, plugins: [oneVscode, ...loadingLate.plugins] }),
  webview: page('webview', 'webview/main.tsx'),
  attempts: page('attempts', 'webview/attempts/main.tsx'),
  desktop: page('desktop', 'webview/desktop/main.tsx'),
};

const PARTS = {
  extension: ['ws'],
  cli: ['exec', 'commands', 'csv-parse/sync', 'mcp', 'relay', 'ws', 'yaml'],
  companion: ['viewer', 'hooks', ...LATE],
};
const named = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(bundles);
const wanted = [...new Set(named.flatMap((name) => [name, ...(PARTS[name] ?? [])]))];
const results = await Promise.allSettled(
  wanted.map((name) => build({ bundle: true, minifyWhitespace: true, logLevel: 'warning', ...bundles[name] })),
);
if (results.some(({ status }) => status === 'rejected')) process.exit(1);

// People wait for these to load, and zod would be most of each.
for (const name of ['exec', 'commands', 'guest', 'guest-windows', 'extension'].filter((name) =>
  wanted.includes(name),
)) {
  if (!readFileSync(`dist/${name}.cjs`, 'utf8').includes('$ZodType')) continue;
  console.error(`dist/${name}.cjs holds zod. From a file that has schemas, import only types.`);
  process.exit(1);
}

if (existsSync('dist/cli.cjs')) chmodSync('dist/cli.cjs', 0o755);

// node-pty looks for its binary beside the bundle. Every platform's is kept, since a guest's may differ from the host's.
for (const platform of ['linux-x64', 'linux-arm64', 'darwin-x64', 'darwin-arm64']) {
  cpSync(`node_modules/node-pty/prebuilds/${platform}`, `dist/prebuilds/${platform}`, { recursive: true });
  if (platform.startsWith('darwin')) chmodSync(`dist/prebuilds/${platform}/spawn-helper`, 0o755);
}
cpSync('node_modules/koffi/build/koffi/win32_x64/koffi.node', 'dist/prebuilds/win32-x64/koffi.node');
