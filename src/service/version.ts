import { createRequire } from 'node:module';

export const VERSION = (createRequire(import.meta.url)('runfeed/package.json') as { version: string })
  .version;
