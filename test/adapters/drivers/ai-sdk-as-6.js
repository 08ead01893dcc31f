// For `node --import`: whatever imports `ai` gets version 6, which is installed as `ai-v6`.
import { registerHooks } from 'node:module';

registerHooks({
  resolve: (specifier, context, next) => next(specifier.replace(/^ai(?=$|\/)/, 'ai-v6'), context),
});
