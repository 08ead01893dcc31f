/** Large data. A model is written through the API and copied in SQL, so that the copies fit any build's schema. */
import { approval, newRun } from '../wide/fixtures.js';
import { PEOPLE } from '../wide/people.js';
import { caller } from './caller.js';

/** One in this many issued keys has its removal timed. */
const KEY_SAMPLE = 100;

/** The id of copy `n` of the row whose id is in `column`. */
const copyOf = (column) => `(left(${column}::text, 24) || lpad(to_hex(n), 12, '0'))::uuid`;

/** Copies the rows that meet `condition`, `count` times. `changes` has SQL for the columns that differ in copy `n`. */
async function copyRows({ query }, table, condition, count, changes) {
  const columns = await query(
    `SELECT column_name AS name FROM information_schema.columns
    WHERE table_schema = 'runfeed' AND table_name = $1 AND is_generated = 'NEVER'`,
    [table],
  );
  // Foreign keys go unchecked, only to save time.
  await query(`
    SET LOCAL session_replication_role = replica;
    INSERT INTO runfeed.${table} (${columns.map(({ name }) => `"${name}"`)})
    SELECT ${columns.map(({ name }) => changes[name] ?? `model."${name}"`)}
    FROM runfeed.${table} model, generate_series(1, ${count}) n WHERE ${condition}`);
  await query(`VACUUM ANALYZE runfeed.${table}`);
}

/** Makes `count` runs out of one, with its readers, log and pauses. */
export async function multiplyRun(site, runId, count) {
  const copy = (table, column, changes) =>
    copyRows(site, table, `${column} = '${runId}'`, count - 1, { [column]: copyOf(column), ...changes });
  await copy('runs', 'id', { last_pause_id: copyOf('last_pause_id') });
  await copy('run_readers', 'run_id');
  await copy('event_chunks', 'run_id');
  await copy('pauses', 'run_id', { id: copyOf('id') });
}

/** A run with `count` events after its start, each in a chunk of its own. */
export async function longRun(site, count) {
  const runId = await newRun(site.door);
  await site.door.worker.append(runId, { events: [{ event_type: 'note' }] });
  const changes = { first_index: 'n + 1', last_index: 'n + 1' };
  await copyRows(site, 'event_chunks', `run_id = '${runId}' AND last_index = 1`, count - 1, changes);
  await site.query('UPDATE runfeed.runs SET last_sequence_index = $2 WHERE id = $1', [runId, count]);
  await site.query('CHECKPOINT');
  return runId;
}

/** A key that issued `count` others. Gives its id, its secret, and the secret of one of the others. */
export async function prolificKey(site, count) {
  const { query, server, issueKey } = site;
  const scopes = ['runs:read', 'runs:all', 'keys:issue'];
  const issuer = await issueKey({ ...PEOPLE.administrator, subject: 'issuer', scopes });
  const request = { subject: 'sampled', scopes: ['runs:read'] };
  const { json: issued } = await caller(server.port, issuer)('POST', '/keys', request);
  await copyRows(site, 'keys', `id = '${issued.key_id}'`, count - 1, {
    id: copyOf('id'),
    secret_hash: 'md5(n::text)',
    subject: `CASE WHEN n % ${KEY_SAMPLE} = 0 THEN 'sampled' ELSE 'issued' END`,
  });
  // Counting the keys again and again would cost more than removing them, and would time it only roughly.
  await query(`
    CREATE UNLOGGED TABLE public.removals (began_at timestamptz, ended_at timestamptz);
    CREATE FUNCTION public.note_removal() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN INSERT INTO public.removals VALUES (statement_timestamp(), clock_timestamp()); RETURN NULL; END $$;
    CREATE TRIGGER note_removal AFTER DELETE ON runfeed.keys
      FOR EACH ROW WHEN (OLD.subject = 'sampled') EXECUTE FUNCTION public.note_removal()`);
  await query('CHECKPOINT');
  const [{ id }] = await query(`SELECT id FROM runfeed.keys WHERE subject = 'issuer'`);
  return { id, secrets: [issuer, issued.key], samples: Math.ceil(count / KEY_SAMPLE) };
}

/** The milliseconds from the first removal of a `prolificKey`'s keys to the last, or undefined while any is left. */
export async function keyRemovalMs({ query }, { samples }) {
  const [{ removed, ms }] = await query(`
    SELECT count(*)::integer AS removed, 1000 * date_part('epoch', max(ended_at) - min(began_at)) AS ms
    FROM public.removals`);
  if (removed < samples) return undefined;
  const left = await query(`SELECT FROM runfeed.keys WHERE subject IN ('sampled', 'issued') LIMIT 1`);
  return left.length === 0 ? ms : undefined;
}

/** Whether a run's log is gone. The cheap question comes first. */
export async function isErased({ query }, runId) {
  const has = async (table) =>
    (await query(`SELECT FROM runfeed.${table} WHERE run_id = $1 LIMIT 1`, [runId])).length > 0;
  return !(await has('erasures')) && !(await has('event_chunks'));
}

/**
 * `create(door)` makes a run whose deadline is far off. `move` is SQL that sets the deadlines of tenant $1 to the time $2,
 * and `waiting` is the status of a run that has not been cleared.
 */
export const DEADLINES = {
  pauses: {
    async create(door) {
      const runId = await newRun(door);
      await door.worker.pause(runId, { ...approval(), expires_in_s: 3600 });
      return runId;
    },
    move: `UPDATE runfeed.pauses p SET expires_at = $2 FROM runfeed.runs r WHERE r.id = p.run_id AND r.tenant = $1`,
    waiting: 'waiting_approval',
  },
  leases: {
    create: (door) => newRun(door, { lease_s: 3600 }),
    move: `UPDATE runfeed.runs SET lease_s = 1, seen_at = $2::timestamptz - interval '1 s' WHERE tenant = $1`,
    waiting: 'running',
  },
};
