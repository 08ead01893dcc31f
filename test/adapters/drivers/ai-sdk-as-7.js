// For `node --import`: whatever imports `ai` gets version 7, which is installed as `ai-v7`.
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

if (isMainThread) register(import.meta.url);

export const resolve = (specifier, context, next) => next(specifier.replace(/^ai(?=$|\/)/, 'ai-v7'), context);
