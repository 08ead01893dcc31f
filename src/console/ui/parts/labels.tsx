import type { Run } from 'runfeed/client';
import { links } from '../model/route.js';
import { Text } from './text.js';

/** Each leads to the runs that share it. */
export function Labels({ run }: { run: Run }) {
  return (
    <span class="labels">
      {Object.entries(run.labels).map(([name, value]) => (
        <a href={links.runs({ label: `${name}:${value}` })}>
          <Text>{name}</Text>: <Text>{value}</Text>
        </a>
      ))}
    </span>
  );
}
