import 'reflect-metadata';
import { jest } from '@jest/globals';
import { Body, Param, ParseIntPipe, Post, Query } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  CUSTOM_ROUTE_ARGS_METADATA,
  INTERCEPTORS_METADATA,
  ROUTE_ARGS_METADATA,
} from '@nestjs/common/constants.js';
import { IsBoolean } from 'class-validator';
import { Operation, RunfeedController } from '../../src/http/operation.js';
import { RunfeedModule } from '../../src/index.js';
import { RunsController } from '../../src/runs/runs.controller.js';
import { moduleOf } from '../library/host.js';
import { Api, outcome, ROOT_KEY } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';

const keep = useCleanup(afterAll);

test('a handler can be called as the method that it is', async () => {
  const store = { cancel: jest.fn(async () => 'the run') };
  const caller = { tenant: 'acme', principal: { subject: 'maya', scopes: ['runs:respond'] } };
  expect(await new RunsController(store).cancelRun(caller, 'id', { force: true }, 'key')).toBe('the run');
  expect(store.cancel).toHaveBeenCalledWith(
    'acme',
    'id',
    { force: true },
    { actor: caller.principal, idempotencyKey: 'key' },
  );
});

test('a custom parameter is never taken for the response, whatever random name Nest gave its decorator', () => {
  const Custom = () => (target, key, index) =>
    Reflect.defineMetadata(
      ROUTE_ARGS_METADATA,
      { [`1a${CUSTOM_ROUTE_ARGS_METADATA}:${index}`]: { index } },
      target.constructor,
      key,
    );

  class Controller {
    @Operation({ summary: 'Echo', scope: 'signed-in', responses: { 200: ['The value.'] } })
    echo(@Custom() value: string) {
      return value;
    }
  }
  expect(Reflect.getMetadata(INTERCEPTORS_METADATA, Controller.prototype.echo)).toHaveLength(1);
});

test("a new route gets what it declares with Nest's own decorators, checked", async () => {
  class Flag {
    @IsBoolean() on!: boolean;
  }

  @RunfeedController('Flags')
  class FlagsController {
    @Post('flags/:flag_id/:version')
    @Operation({ summary: 'Set a flag', scope: 'signed-in', responses: { 200: ['What was sent.'] } })
    set(
      @Param('flag_id') id: string,
      @Param('version', ParseIntPipe) version: number,
      @Query() query: Flag,
      @Body() body: Flag,
    ) {
      return [id, version, query, body];
    }
  }

  const { settings } = await keep(createDatabase());
  const imports = [RunfeedModule.forRoot({ ...settings, rootKey: ROOT_KEY })];
  const app = await NestFactory.create(moduleOf({ imports, controllers: [FlagsController] }), {
    bodyParser: false,
    logger: false,
  });
  await keep({ stop: () => app.close() });
  await app.listen(0, '127.0.0.1');
  const [api, id] = [new Api(await app.getUrl(), ROOT_KEY), crypto.randomUUID()];

  expect(await api.ok('POST', `/flags/${id.toUpperCase()}/7?on=true`, { on: false })).toEqual([
    id,
    7,
    { on: true },
    { on: false },
  ]);
  const refusals = [
    await api.post('/flags/1/7?on=true', { on: false }),
    await api.post(`/flags/${id}/7?on=1`, { on: false }),
    await api.post(`/flags/${id}/7?on=true`, { on: 'false' }),
  ];
  expect(refusals.map(outcome)).toEqual(Array(3).fill('400 invalid_argument'));
});
