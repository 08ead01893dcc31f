import { isGuest, type Reach, type RunAccess } from '../../domain/reach.js';
import type { AuditEntry } from '../../wire.js';
import type { Audience } from './audience.js';
import { auditedPause, type Onlooker } from './pause-views.js';
import type { StoredPause } from './stored-pause.js';

/** Someone who reads the audit trails of many runs. */
export interface TrailReader extends Onlooker {
  reach: Reach;
  audience: Audience;
}

/** A pause as its run's own trail shows it to the reader, who may be a guest of that run and a member of the next. */
export function auditEntry(pause: StoredPause, run: RunAccess, reader: TrailReader): AuditEntry {
  const { run_id, tenant_id, agent_name } = run;
  const shown = isGuest(reader.reach, run)
    ? asGuestSees(pause, reader)
    : auditedPause(pause, reader.audience, reader);
  return Object.assign({ run_id, tenant_id, agent_name }, shown);
}

function asGuestSees(pause: StoredPause, { actor, asApprover }: Onlooker) {
  const guest = actor && { ...actor, isGuest: true };
  return auditedPause(pause, guest ? { guest } : 'guest', { actor: guest, asApprover });
}
