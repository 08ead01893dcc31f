import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Pauses can be listed across runs, by each of the audit trail's filters. `save_runs` stays as it is. */
export class SearchPauses1799539200000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE runfeed.pauses
        ADD tenant text NOT NULL DEFAULT '',
        ADD agent_name text NOT NULL DEFAULT '',
        ADD tool text,
        ADD other_tools text[];
      CREATE TABLE runfeed.pause_terms (
        pause_id uuid NOT NULL CONSTRAINT pause_terms_pause REFERENCES runfeed.pauses ON DELETE CASCADE,
        term text NOT NULL,
        tenant text NOT NULL,
        created_at timestamptz(3) NOT NULL,
        PRIMARY KEY (pause_id, term)
      );
      ${READABLE_JSON}; ${TERMS_OF}; ${FILL_PAUSES}; ${KEEP_TERMS}; ${INDEXES};
      ANALYZE runfeed.pauses, runfeed.pause_terms`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The audit trail cannot be taken back. Restore a backup instead.'));
  }
}

/** PostgreSQL cannot look into JSON that holds NUL or a lone surrogate. No name has one, so they can be blanked. */
const READABLE_JSON = String.raw`
  CREATE FUNCTION runfeed.readable_json(stored text) RETURNS json LANGUAGE sql IMMUTABLE PARALLEL SAFE
  RETURN regexp_replace(replace(stored, E'\\\\', E'\\u005c'), E'\\\\u(0000|d[89a-f][0-9a-f]{2})', '?', 'g')::json`;

/** What a pause is found by besides its own `tool` and `answered_by`. */
const TERMS_OF = `
  CREATE FUNCTION runfeed.terms_of(other_tools text[], answer text, answered_by text) RETURNS SETOF text
  LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT 'tool:' || unnest(other_tools)
    UNION SELECT 'person:' || person
    FROM runfeed.readable_json(answer) given, unnest(ARRAY['votes', 'rejectors']) list,
      json_array_elements(given -> list) one, runfeed.subject_key(one ->> 'answered_by') person
    WHERE person IS NOT NULL AND person IS DISTINCT FROM runfeed.subject_key(answered_by)
  $$`;

const hasVotes = (row: string) => `strpos(${row}.answer, '"votes":[') > 0`;

const FILL_PAUSES = `
  UPDATE runfeed.pauses p SET tenant = r.tenant, agent_name = r.agent_name, (tool, other_tools) = (
    SELECT names[1], nullif(names[2:], '{}') FROM (
      SELECT array_agg(DISTINCT call ->> 'name') AS names
      FROM json_array_elements(runfeed.readable_json(p.content) -> 'tool_calls') call
    ) calls
  ) FROM runfeed.runs r WHERE r.id = p.run_id;
  INSERT INTO runfeed.pause_terms
  SELECT p.id, runfeed.terms_of(p.other_tools, p.answer, p.answered_by), p.tenant, p.created_at FROM runfeed.pauses p
  WHERE p.other_tools IS NOT NULL OR ${hasVotes('p')}`;

/** Neither trigger fires for a pause with one tool that one person answers. A reassignment can take an answer away. */
const KEEP_TERMS = `
  CREATE FUNCTION runfeed.keep_terms() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
  DECLARE terms text[] := ARRAY(SELECT runfeed.terms_of(NEW.other_tools, NEW.answer, NEW.answered_by));
  BEGIN
    DELETE FROM runfeed.pause_terms WHERE pause_id = NEW.id AND term <> ALL(terms);
    INSERT INTO runfeed.pause_terms SELECT NEW.id, unnest(terms), NEW.tenant, NEW.created_at ON CONFLICT DO NOTHING;
    RETURN NULL;
  END $$;
  CREATE TRIGGER keep_tools AFTER INSERT ON runfeed.pauses
  FOR EACH ROW WHEN (NEW.other_tools IS NOT NULL) EXECUTE FUNCTION runfeed.keep_terms();
  CREATE TRIGGER keep_people AFTER UPDATE OF answer ON runfeed.pauses
  FOR EACH ROW WHEN (${hasVotes('NEW')}) EXECUTE FUNCTION runfeed.keep_terms()`;

const INDEXES = `
  CREATE INDEX pauses_by_time ON runfeed.pauses (created_at, id) WHERE sequence_index >= 0;
  CREATE INDEX pauses_by_kind ON runfeed.pauses (kind, tenant, created_at, id);
  CREATE INDEX pauses_by_agent ON runfeed.pauses (agent_name, tenant, created_at, id);
  CREATE INDEX pauses_by_tool ON runfeed.pauses (tool, tenant, created_at, id) WHERE tool IS NOT NULL;
  CREATE INDEX pauses_by_outcome ON runfeed.pauses (outcome, tenant, created_at, id) WHERE outcome IS NOT NULL;
  CREATE INDEX pauses_by_person ON runfeed.pauses (runfeed.subject_key(answered_by), tenant, created_at, id)
    WHERE answered_by IS NOT NULL;
  CREATE INDEX pauses_answered_late ON runfeed.pauses (tenant, answered_at, created_at)
    WHERE answered_at - created_at > interval '5 s';
  CREATE INDEX pause_terms_by_time ON runfeed.pause_terms (term, tenant, created_at, pause_id)`;
