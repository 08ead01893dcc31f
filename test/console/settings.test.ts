import { LIFECYCLE_EVENTS } from '../../src/console/ui/model/settings.js';
import { DEFAULT_RULES } from '../../src/events/rules/default-rules.js';

test('the form for a webhook offers every lifecycle event', () => {
  expect(Object.keys(LIFECYCLE_EVENTS)).toEqual(
    Object.keys(DEFAULT_RULES).filter((type) => type.startsWith('run.')),
  );
});
