// Writes test/publish/FORGE-api.json: the operations that Sandporch uses, cut from the maker's OpenAPI 3 description.
// Usage: node scripts/forge-apis.mjs github|gitlab DESCRIPTION_FILE. To add an operation, add its key to that JSON file.
import { readFileSync, writeFileSync } from 'node:fs';
import { parse } from 'yaml';

const [forge, file] = process.argv.slice(2);
const text = readFileSync(file, 'utf8');
const description = file.endsWith('.json') ? JSON.parse(text) : parse(text, { maxAliasCount: -1 });
const read = (path) => readFileSync(new URL(`../${path}`, import.meta.url), 'utf8');
const target = `test/publish/${forge}-api.json`;
const result = JSON.parse(read(target));
/** Only fields that the code or its stand-in names are kept. */
const sources = [
  `companion/publish/forges/${forge}.ts`,
  'companion/publish/forges/github-style.ts',
  `test/publish/${forge}.ts`,
];
const words = new Set(sources.flatMap((path) => read(path).match(/\w+/g)));

const resolve = (node) =>
  node?.$ref
    ? resolve(
        node.$ref
          .split('/')
          .slice(1)
          .reduce((at, key) => at[key], description),
      )
    : node;
const schemaOf = (node) => resolve(resolve(node)?.content?.['application/json']?.schema);

/** Such as `head.repo.id:number`. A list stands for its items. */
function fieldsOf(node, path = []) {
  const schema = resolve(node);
  if (!schema || path.length > 4) return [];
  const parts = [schema.items, ...(schema.allOf ?? []), ...(schema.oneOf ?? []), ...(schema.anyOf ?? [])].filter(
    Boolean,
  );
  const named = Object.entries(schema.properties ?? {}).filter(([name]) => words.has(name));
  const inner = [
    ...parts.flatMap((part) => fieldsOf(part, path)),
    ...named.flatMap(([name, one]) => fieldsOf(one, [...path, name])),
  ];
  const type = { string: 'string', boolean: 'boolean', integer: 'number', number: 'number' }[schema.type];
  return [...new Set(type && path.length > 0 ? [`${path.join('.')}:${type}`] : inner)];
}

const plain = (path) => path.replace(/^\/api\/v4/, '').replace('*package_version/(*path/)', '{package_version}/');
const paths = new Map(Object.entries(description.paths).map(([path, item]) => [plain(path), item]));
for (const name of Object.keys(result.operations)) {
  const [method, path] = name.split(' ');
  const operation = paths.get(path)?.[method.toLowerCase()];
  if (!operation) throw new Error(`The description has no ${name}.`);
  const [status, response] = Object.entries(operation.responses).find(([code]) => code < 400);
  const parameters = (operation.parameters ?? []).map(resolve).filter((one) => one.in === 'query');
  const body = schemaOf(operation.requestBody);
  result.operations[name] = {
    status: Number(status),
    query: parameters.map((one) => one.name).filter((one) => words.has(one) || one === 'page'),
    required: body?.required ?? [],
    body: fieldsOf(body),
    reply: fieldsOf(schemaOf(response)),
  };
}
writeFileSync(new URL(`../${target}`, import.meta.url), `${JSON.stringify(result)}\n`);
