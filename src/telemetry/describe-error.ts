/** What may be logged of an error: its kind, code and origin. A message can quote a payload, so none is kept. */
export function describeError(error: unknown): string {
  const { name = 'Error', code, stack = '', cause } = Object(error) as Partial<NodeJS.ErrnoException>;
  const frames = stack
    .split('\n')
    .filter((line) => /^ {4}at .*:\d+\)?$/.test(line))
    .slice(0, 3);
  const summary = [name, code].filter(Boolean).join(' ');
  return cause === undefined
    ? [summary, ...frames.map((frame) => frame.trim())].join(' ')
    : `${summary}, caused by ${describeError(cause)}`;
}
