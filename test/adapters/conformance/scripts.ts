export const TOOLS = { refund: { kind: 'approval' }, lookup: { kind: 'plain' } };
export const call = (name, params = {}, id = `call-${name}`) => ({ id, name, params });
export const ANSWER = { text: ['Done: ', '$results'] };
export const script = (calls, more = {}) => ({
  turns: [{ calls }, ANSWER],
  ...more,
  tools: { ...TOOLS, ...more.tools },
});
export const REFUND = script([call('refund', { cents: 500 })]);
