import { useFramework } from '../harness.js';
import { describePauses } from './pauses.js';
import { describeProcesses } from './processes.js';
import { describeRecording } from './recording.js';
import { describeRules } from './rules.js';
import { describeSameness } from './sameness.js';

/**
 * What every adapter does, on its framework's real package. `lacks` names what the framework itself has no notion of:
 * `typed question tools`, `string input`, `provider tools` or `retries in mid-message`.
 */
export function describeAdapter(framework) {
  const suite = { ...useFramework(framework), has: (feature) => !framework.lacks?.includes(feature) };
  describeRecording(suite);
  describePauses(suite);
  describeRules(suite);
  describeProcesses(suite);
  describeSameness(suite);
  return suite;
}
