#!/usr/bin/env node
import { createProgram } from './cli/program.js';
import { StartError } from './database/start-error.js';
import { RunfeedError } from './domain/errors.js';

try {
  await createProgram().parseAsync();
} catch (error) {
  if (!(error instanceof StartError || error instanceof RunfeedError)) throw error;
  console.error(`runfeed: ${error.message}`);
  process.exit(1);
}
