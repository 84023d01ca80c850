import js from '@eslint/js';
import globals from 'globals';
import typescript from 'typescript-eslint';
import { layers, noCycles } from './scripts/lib/import-rules.mjs';

const leaves = ['terminal', 'sandbox', 'workspace', 'egress', 'publish', 'settings', 'proof'];

/** Imports point one way. Each folder lists the others that it may import. */
const mayImport = {
  protocol: [],
  guest: ['protocol'],
  system: ['protocol'],
  client: ['protocol'],
  cli: ['protocol', 'client'],
  extension: ['protocol', 'client'],
  webview: ['protocol'],
  ...Object.fromEntries(leaves.map((leaf) => [leaf, ['protocol', 'system']])),
  publish: ['protocol', 'system', 'egress'],
  settings: ['protocol', 'system', 'egress'],
  web: ['protocol', 'system', 'egress'],
  mcp: ['protocol', 'egress'],
  verbs: ['protocol', 'system', 'web', 'mcp', ...leaves],
  agent: ['protocol', 'system', 'verbs', 'egress'],
  session: ['protocol', 'system', 'web', 'mcp', 'verbs', 'agent', ...leaves],
  rooms: ['protocol', 'system', 'egress', 'terminal', 'agent', 'session'],
  attempts: ['protocol', 'system', 'session', ...leaves],
  server: ['protocol', 'system', 'attempts', 'client', 'rooms', 'verbs', 'agent', 'session', ...leaves],
};

const EQUALITY = 'BinaryExpression[operator=/^[!=]==?$/]';
const SANDBOX_NAME = '/^(bubblewrap|seatbelt|container|vm|multipass|kubernetes)$/';
const isNamed = (field, name) =>
  `:matches([${field}.name=${name}], [${field}.property.name=${name}], [${field}.expression.property.name=${name}])`;
/** "host" is an everyday word, so it counts only beside something called `sandbox` or `kind`. */
const sandboxNameComparisons = [
  `:matches(${EQUALITY}, SwitchCase) > Literal[value=${SANDBOX_NAME}]`,
  `${EQUALITY}:matches(${isNamed('left', 'sandbox')}, ${isNamed('right', 'sandbox')}) > Literal[raw=/^['"]/]`,
  `${EQUALITY}${isNamed('left', 'kind')} > Literal[value='host']`,
  `SwitchStatement${isNamed('discriminant', 'sandbox')}`,
  `CallExpression[callee.property.name='includes'] > MemberExpression > ArrayExpression > Literal[value=${SANDBOX_NAME}]`,
].map((selector) => ({
  selector,
  message: "Do not compare a sandbox's name. Ask capabilitiesOf in companion/protocol/sandboxes.ts what it can do.",
}));

export default typescript.config(
  { ignores: ['dist', '.cache', 'media/sample'] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      // Terminal code matches control characters on purpose.
      'no-control-regex': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  {
    files: ['{companion,extension,webview}/**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { sandporch: { rules: { layers: layers(mayImport), 'no-cycles': noCycles } } },
    rules: {
      'sandporch/layers': 'error',
      'sandporch/no-cycles': 'error',
      'no-restricted-syntax': ['error', ...sandboxNameComparisons],
      'no-restricted-properties': [
        'error',
        {
          object: 'AbortSignal',
          property: 'any',
          message: 'It leaks. Use withAnySignal in companion/protocol/signals.ts.',
        },
      ],
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-unsafe-return': 'error',
    },
  },
  { files: ['test/**'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
);
