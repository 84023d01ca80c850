// Writes test/agent/schemas: each model API's request as JSON Schema, from the types in its maker's newest SDK.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** For each API: its maker's package, and the type of what goes over the wire. */
const APIS = {
  responses: ['openai', `import('openai/resources/responses/responses').ResponseCreateParamsStreaming`],
  chat: ['openai', `import('openai/resources/chat/completions').ChatCompletionCreateParamsStreaming`],
  messages: ['@anthropic-ai/sdk', `import('@anthropic-ai/sdk/resources/beta/messages').MessageCreateParamsStreaming`],
  gemini: [
    '@google/genai',
    `{ contents: import('@google/genai').Content[]; systemInstruction?: import('@google/genai').Content;
       tools?: Pick<import('@google/genai').Tool, 'functionDeclarations'>[]; toolConfig?: import('@google/genai').ToolConfig;
       generationConfig?: import('@google/genai').GenerationConfig }`,
  ],
  converse: [
    '@aws-sdk/client-bedrock-runtime',
    `Omit<import('@aws-sdk/client-bedrock-runtime').ConverseStreamRequest, 'modelId'>`,
  ],
  openrouter: ['@openrouter/sdk', `import('@openrouter/sdk/models/chatrequest').ChatRequest$Outbound`],
};

/** Where JSON differs from the types: bytes are base64, and Google takes a name in either case and a number for an int64. */
const onTheWire = (api) => (name, schema) => {
  if (schema?.properties?.BYTES_PER_ELEMENT) return { type: 'string' };
  if (api !== 'gemini') return schema;
  if (/^(min|max)(Items|Length|Properties)$/.test(name)) return { type: ['string', 'integer'] };
  return Array.isArray(schema?.enum)
    ? { enum: [...new Set(schema.enum.flatMap((one) => [one, one.toLowerCase()]))] }
    : schema;
};

const dir = mkdtempSync(join(tmpdir(), 'sandporch-schemas-'));
try {
  const packages = [...new Set(Object.values(APIS).map(([name]) => name)), 'ts-json-schema-generator@2.4'];
  writeFileSync(join(dir, 'package.json'), '{}');
  execFileSync('npm', ['install', '--ignore-scripts', '--no-audit', ...packages], { cwd: dir, stdio: 'inherit' });
  const { createGenerator } = createRequire(join(dir, 'package.json'))('ts-json-schema-generator');
  const compilerOptions = { strict: true, module: 'Preserve', moduleResolution: 'Bundler', target: 'ES2022' };
  writeFileSync(join(dir, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  for (const [api, [name, type]] of Object.entries(APIS)) {
    const path = join(dir, 'request.ts');
    const modules = [...new Set(type.match(/(?<=import\()'[^']+'/g))];
    const imports = `import type * as Maker from ${modules[0]};`;
    writeFileSync(path, `${imports}\nexport type Request = ${type.replace(/import\('[^']+'\)/g, 'Maker')};`);
    const config = {
      path,
      tsconfig: join(dir, 'tsconfig.json'),
      jsDoc: 'none',
      skipTypeCheck: true,
      functions: 'hide',
    };
    const schema = createGenerator(config).createSchema('Request');
    const { version, license } = JSON.parse(readFileSync(join(dir, 'node_modules', name, 'package.json'), 'utf8'));
    const $comment = `Generated from ${name} ${version} (${license})`;
    writeFileSync(
      new URL(`../test/agent/schemas/${api}.json`, import.meta.url),
      `${JSON.stringify({ $comment, ...schema }, onTheWire(api))}\n`,
    );
  }
} finally {
  rmSync(dir, { recursive: true, force: true });
}
