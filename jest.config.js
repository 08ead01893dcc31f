// With a PostgreSQL to test on, the suite also runs *.full.test.ts: what needs real locks, other programs or a browser.
const isFull = Boolean(process.env.TEST_DATABASE_URL);
// *.slow.test.ts start whole processes, move many megabytes, wait out timeouts or play many generated cases.
// `npm run test:slow` runs them on the embedded database.
// The script's V8 flags save a fifth of the time: each file would otherwise optimise the embedded database's code afresh.

export default {
  roots: ['test'],
  testRegex: '\\.test\\.ts$',
  testPathIgnorePatterns: isFull ? [] : ['\\.(full|slow)\\.test\\.ts$'],
  globalSetup: './test/support/global-setup.js',
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  transform: { '\\.ts$': ['ts-jest', { useESM: true, tsconfig: 'test/tsconfig.json' }] },
  testTimeout: 60_000,
  // Many tests spend their time waiting for a deadline or another process.
  maxWorkers: 3,
  workerIdleMemoryLimit: '2GB',
};
