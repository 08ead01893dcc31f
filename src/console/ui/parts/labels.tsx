import type { Run } from 'runfeed/client';
import { links } from '../model/route.js';
import { listPlace, withLabel } from '../model/run-filters.js';
import { useSession } from './hooks.js';
import { Text } from './text.js';

/** Each leads to the runs that share it, within the filters that the list has already. */
export function Labels({ run }: { run: Run }) {
  const filters = { ...listPlace(useSession().address.route.value), cursor: undefined, run_id: undefined };
  return (
    <span class="labels">
      {Object.entries(run.labels).map(([name, value]) => (
        <a href={links.runs(withLabel(filters, `${name}:${value}`))}>
          <Text>{name}</Text>: <Text>{value}</Text>
        </a>
      ))}
    </span>
  );
}
