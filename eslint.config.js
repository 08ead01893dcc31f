import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

const CAPABILITIES = [
  'runs',
  'events',
  'pauses',
  'claims',
  'feed',
  'keys',
  'webhooks',
  'stats',
  'operations',
  'console',
];
/** A folder of src imports only from the rows above its own, from itself, and a capability's shapes and rules. */
const LAYERS = [
  ['domain'],
  ['validation', 'concurrency', 'telemetry'],
  ['config'],
  ['database'],
  ['store'],
  ['access'],
  ['http'],
  CAPABILITIES,
  ['service'],
  ['cli'],
];
const SHAPES_AND_RULES = '(rules/|schemas/|entities/|[\\w-]+\\.(dto|entity)\\.js)';

const forbid = (files, ...patterns) => ({
  files,
  rules: {
    'no-restricted-imports': [
      'error',
      { patterns: patterns.map(([regex, message]) => ({ regex, message })) },
    ],
  },
});

const layering = LAYERS.flatMap((row, level) =>
  row.map((folder) => {
    const below = [...LAYERS.slice(level).flat(), 'client', 'adapters'].filter((other) => other !== folder);
    return forbid(
      [`src/${folder}/**`],
      [`^(\\.\\./)+(${below.join('|')})/(?!${SHAPES_AND_RULES})`, 'Import only from the layers above.'],
      [`^(\\.\\./)+store/(reads|writes|rows|stats|upkeep|change-bus)`, 'Go through RunStore.'],
    );
  }),
);

export default defineConfig(
  { ignores: ['**/dist/'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src/**/*.{ts,tsx}', 'migrations/*.ts', 'ormconfig.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
      '@typescript-eslint/restrict-template-expressions': [
        'error',
        { allowNumber: true, allowBoolean: true },
      ],
      // Entities and DTOs describe plain data here, as some of Nest's own classes do.
      '@typescript-eslint/no-misused-spread': 'off',
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      // It asks for the `!` that no-non-null-assertion forbids.
      '@typescript-eslint/non-nullable-type-assertion-style': 'off',
    },
  },
  // It uses the names that versions 6 and 7 share, some of which 7 deprecates.
  { files: ['src/adapters/ai-sdk/**'], rules: { '@typescript-eslint/no-deprecated': 'off' } },
  { files: ['test/**/*.ts', 'examples/**/*.ts'], extends: [typescript.configs.recommended] },
  { files: ['test/**'], languageOptions: { globals: { ...globals.jest, ...globals.browser } } },
  layering,
  forbid(
    ['src/*/rules/**', 'src/**/*.dto.ts'],
    [
      `^\\.{1,2}/(?!(\\.\\./)?(domain|validation)/|(\\.\\./)?(\\w+/)?${SHAPES_AND_RULES}|\\.\\./wire\\.js$|[a-z-]+\\.js$)`,
      'Shapes and rules do no I/O.',
    ],
  ),
  forbid(
    ['src/client/**'],
    ['^(?!\\./|\\.\\./(wire|domain/json)\\.js$|eventsource-parser$)', 'The client runs in browsers.'],
  ),
  forbid(
    ['src/adapters/**'],
    ['^(\\.\\./){2,}(?!client/|(wire|domain/json)\\.js$)', 'An adapter is built on the client alone.'],
  ),
  forbid(
    ['src/console/ui/**'],
    ['^(\\.\\./){2,}(?!console-config)', 'The console is built on the client alone.'],
  ),
);
