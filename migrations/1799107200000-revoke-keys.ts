import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Revoking marks a key, and a sweep deletes it and those that it issued. */
export class RevokeKeys1799107200000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE runfeed.keys ADD revoked boolean NOT NULL DEFAULT false;

      DROP INDEX runfeed.keys_by_issuer, runfeed.keys_expiring;
      CREATE INDEX keys_by_issuer ON runfeed.keys (issuer_key_id, id) WHERE issuer_key_id IS NOT NULL;
      CREATE INDEX keys_revoked ON runfeed.keys (coalesce(tenant, ''), id) WHERE revoked;
      CREATE INDEX keys_expiring ON runfeed.keys (coalesce(tenant, ''), id, expires_at) WHERE expires_at IS NOT NULL;
      CREATE INDEX keys_confined ON runfeed.keys (coalesce(tenant, ''), id) WHERE run_id IS NOT NULL;

      -- Whether the key, or any above it, is marked. Its plan may have been made while the table was small.
      CREATE FUNCTION runfeed.is_key_revoked(key_id uuid) RETURNS boolean LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
      DECLARE
        is_marked boolean;
      BEGIN
        WHILE key_id IS NOT NULL LOOP
          SELECT revoked, issuer_key_id INTO is_marked, key_id FROM runfeed.keys WHERE id = key_id;
          IF is_marked THEN RETURN true; END IF;
        END LOOP;
        RETURN false;
      END $$;
    `);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Revoked keys would work again. Restore a backup instead.'));
  }
}
