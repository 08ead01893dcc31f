// For `node --import`: whatever imports `ai` gets version 7, which is installed as `ai-v7`.
import { registerHooks } from 'node:module';

registerHooks({
  resolve: (specifier, context, next) => next(specifier.replace(/^ai(?=$|\/)/, 'ai-v7'), context),
});
