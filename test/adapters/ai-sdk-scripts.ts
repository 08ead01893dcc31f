export const VERSIONS = [
  {
    driver: 'ai-sdk',
    version: 6,
    lacks: ['retries in mid-message'],
    execArgv: ['--import', './test/adapters/drivers/ai-sdk-as-6.js'],
  },
  { driver: 'ai-sdk', version: 7 },
];

export const call = (name, params = {}, id = name) => ({ id, name, params });
export const calling = (...calls) => ({ calls });
export const [LOOKUP, REFUND] = [calling(call('lookup')), calling(call('refund', { cents: 500 }))];
export const ANSWER = { text: ['Done: ', '$results'] };
const TOOLS = {
  refund: { kind: 'approval' },
  lookup: { kind: 'plain' },
  selection: { kind: 'client' },
  deploy: { kind: 'provider approval' },
};
export const script = (agent, turns, more = {}) => ({ agent, turns, tools: TOOLS, ...more });

export const seen = (journal, name) =>
  journal.seen.filter(([each]) => each === name).map(([, value]) => value);
