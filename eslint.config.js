import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** A folder of src imports only from the rows above its own, and from itself. */
const LAYERS = [
  ['domain'],
  ['views', 'concurrency', 'telemetry', 'config'],
  ['database'],
  ['store'],
  ['access'],
  ['http'],
  ['runs', 'pauses', 'events', 'feed', 'keys', 'operations', 'console'],
  ['service'],
  ['cli'],
];

const forbid = (files, regex, message) => ({
  files,
  rules: { 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] },
});

const layering = LAYERS.flatMap((row, level) =>
  row.map((folder) => {
    const below = [...LAYERS.slice(level).flat(), 'client'].filter((other) => other !== folder);
    const assembly =
      level < LAYERS.length - 2 ? '|(core\\.module|runfeed\\.module|options|tables|index)\\.js' : '';
    return forbid(
      [`src/${folder}/**`],
      `^(\\.\\./)+((${below.join('|')})/${assembly})`,
      'Import only from the layers above.',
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
      // Entities and argument classes describe plain data here, as some of Nest's own classes do.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      // It asks for the `!` that no-non-null-assertion forbids.
      '@typescript-eslint/non-nullable-type-assertion-style': 'off',
    },
  },
  { files: ['test/**/*.ts', 'examples/**/*.ts'], extends: [typescript.configs.recommended] },
  { files: ['test/**'], languageOptions: { globals: { ...globals.jest, ...globals.browser } } },
  layering,
  forbid(
    ['src/client/**'],
    '^(?!\\./|\\.\\./domain/(wire|json)\\.js$|eventsource-parser$)',
    'The client runs in browsers.',
  ),
  forbid(
    ['src/console/ui/**'],
    '^(\\.\\./)+(domain|store|access|http|views|feed)/',
    'The console is built on the client alone.',
  ),
);
