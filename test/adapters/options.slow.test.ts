import { run } from '../support/packages.js';

test('an option that is misspelt or misplaced is refused, as it may say who approves', async () => {
  const program = `
    import { Agent } from '@openai/agents';
    import { aiSdkAgent } from 'runfeed/ai-sdk';
    import { langGraphAgent } from 'runfeed/langgraph';
    import { openAiAgent } from 'runfeed/openai-agents';
    const terms = { required_approvals: 2 };
    for (const make of [
      () => aiSdkAgent({ model: 'any' }, terms),
      () => aiSdkAgent({ model: 'any', terms }),
      () => langGraphAgent({}, { term: terms }),
      () => openAiAgent(new Agent({ name: 'billing' }), terms),
    ]) await Promise.try(make).catch(({ message }) => console.log(message.split('.')[0]));`;
  const output = await run('.', process.execPath, '--input-type=module', '-e', program);
  expect(output.trim().split('\n')).toEqual([
    'required_approvals is not an option',
    'terms goes in the second argument of aiSdkAgent',
    'term is not an option',
    'required_approvals is not an option',
  ]);
});
