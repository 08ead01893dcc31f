import type { INestApplicationContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Command, Option } from 'commander';
import { ROOT } from '../access/principals.js';
import { ConfigModule } from '../config/config.module.js';
import { settingsFromEnvironment } from '../config/environment.js';
import { unknownVariablesWarning } from '../config/variables.js';
import { Database } from '../database/database.js';
import { NoSchemaError } from '../database/start-error.js';
import { InvalidArgumentError } from '../domain/errors.js';
import { UNSCOPED, type TenantScope } from '../domain/tenant-scope.js';
import { KeysModule } from '../keys/keys.module.js';
import { KeysService } from '../keys/keys.service.js';
import { VERSION } from '../service/version.js';
import { RunStore } from '../store/run-store.js';
import { fromText } from '../validation/check.js';
import { SCOPES, type KeyRequest } from '../wire.js';

interface TenantFlags {
  tenant?: string;
  untenanted?: true;
  allTenants?: true;
}

interface KeyFlags extends TenantFlags, Pick<KeyRequest, 'subject' | 'name' | 'scopes' | 'groups'> {
  expiresInS?: number;
  run?: string;
}

type Migrating = 'always' | 'if empty' | 'never';

const commaList = (text: string) => text.split(',').map((item) => item.trim());
const print = (value: object) => console.log(JSON.stringify(value));

function withTenantFlags(command: Command): Command {
  return command
    .addOption(new Option('--tenant <name>', 'one tenant').conflicts(['untenanted', 'allTenants']))
    .addOption(new Option('--untenanted', 'no tenant').conflicts('allTenants'))
    .option('--all-tenants', 'every tenant');
}

function tenantScope({ tenant, untenanted, allTenants }: TenantFlags): TenantScope {
  if (tenant === undefined && !untenanted && !allTenants)
    throw new InvalidArgumentError('Give one of --tenant <name>, --untenanted and --all-tenants.');
  return allTenants ? UNSCOPED : (tenant ?? null);
}

/**
 * Migrating stops an older version from starting, so a command that was run to look at a database must not do it.
 * An empty database has no instances to stop.
 */
async function openContext(migrating: Migrating): Promise<INestApplicationContext> {
  const settings = settingsFromEnvironment(process.env);
  const warning = unknownVariablesWarning(process.env);
  if (warning) console.error(`runfeed: ${warning}`);
  const mayInstall = migrating === 'if empty' && settings.migrate;
  const open = (migrate: boolean) =>
    NestFactory.createApplicationContext(
      {
        module: KeysModule,
        imports: [ConfigModule.register({ useFactory: () => Object.assign(settings, { migrate }) })],
      },
      { logger: false, abortOnError: false },
    );
  try {
    return await open(migrating === 'always');
  } catch (error) {
    if (mayInstall && error instanceof NoSchemaError) return open(true);
    throw error;
  }
}

async function withDatabase(
  work: (context: INestApplicationContext) => Promise<void> | void,
  migrating: Migrating = 'never',
): Promise<void> {
  const context = await openContext(migrating);
  try {
    await work(context);
  } finally {
    await context.close();
  }
}

function addKeyCommands(keys: Command): void {
  withTenantFlags(keys.command('create'))
    .description('issue a key, and print it once as JSON')
    .requiredOption('--subject <name>', 'who the key stands for')
    .requiredOption('--scopes <list>', `comma-separated, from ${SCOPES.join(', ')}`, commaList)
    .option('--name <text>', 'a display name, for the console and the audit trail')
    .option('--groups <list>', 'comma-separated', commaList)
    .option('--expires-in-s <seconds>', 'how long it lasts', (text) => fromText(Number, text))
    .option('--run <run_id>', 'confine it to one run')
    .action((flags: KeyFlags) => {
      const { subject, name, scopes, groups, expiresInS: expires_in_s, run: run_id } = flags;
      const tenant = tenantScope(flags);
      const place = tenant === UNSCOPED ? { all_tenants: true as const } : { tenant_id: tenant };
      const request = { subject, name, scopes, groups, expires_in_s, run_id, ...place };
      return withDatabase(
        async (context) => print(await context.get(KeysService).issue(ROOT, request)),
        'if empty',
      );
    });

  keys
    .command('list')
    .description('print the live keys, one JSON object a line')
    .option('--tenant <name>', "only this tenant's")
    .action(({ tenant }: TenantFlags) =>
      withDatabase(async (context) => {
        for (let cursor: string | null | undefined; cursor !== null;) {
          const page = await context
            .get(KeysService)
            .list({ ...ROOT, tenant: tenant ?? UNSCOPED }, { cursor });
          page.items.forEach(print);
          cursor = page.next_cursor;
        }
      }),
    );

  keys
    .command('revoke <key_id>')
    .description('revoke a key, and every key that it issued')
    .action((keyId: string) =>
      withDatabase((context) =>
        context
          .get(KeysService)
          .revoke(ROOT, keyId)
          .then(() => console.log('Revoked.')),
      ),
    );
}

function erase(flags: TenantFlags & { owner?: string; yes?: true }): Promise<void> {
  const tenant = tenantScope(flags);
  if (tenant === UNSCOPED && flags.owner === undefined)
    throw new InvalidArgumentError('--all-tenants needs --owner.');
  if (!flags.yes) throw new InvalidArgumentError('Erasing cannot be undone. Add --yes to go ahead.');
  return withDatabase(async (context) => {
    const onProgress = (erased: number) => console.error(`Erased so far: ${erased}`);
    const erased = await context
      .get(RunStore)
      .eraseRuns(tenant, { onProgress, ...(flags.owner !== undefined && { ownerId: flags.owner }) });
    console.log(`Erased ${erased} ${erased === 1 ? 'run' : 'runs'}.`);
  });
}

export function createProgram(): Command {
  const program = new Command('runfeed')
    .description('Watch and approve AI-agent runs. Settings come from the environment.')
    .version(VERSION);
  program
    .command('serve')
    .description('migrate, then serve')
    .action(async () => {
      const settings = settingsFromEnvironment(process.env);
      // The HTTP stack takes a while to load, and no other command needs it.
      const { serve } = await import('./serve.js');
      await serve(settings);
    });
  program
    .command('migrate')
    .description('bring the database schema up to date')
    .action(() =>
      withDatabase(
        (context) =>
          console.log(
            `The schema is up to date (migrations applied: ${context.get(Database).migrated.length}).`,
          ),
        'always',
      ),
    );
  addKeyCommands(program.command('keys').description('create, list and revoke API keys'));
  withTenantFlags(program.command('erase'))
    .description("delete a tenant's or an owner's runs, with their events and pauses")
    .option('--owner <subject>', "only this owner's runs")
    .option('--yes', 'confirm')
    .action(erase);
  return program;
}
