import { Get, Res } from '@nestjs/common';
import type { Response } from 'express';
import { Caller, CurrentCaller } from '../access/caller.js';
import { ForbiddenError } from '../domain/errors.js';
import { UNSCOPED } from '../domain/tenant-scope.js';
import { Operation, RunfeedController } from '../http/operation.js';
import { Metrics } from '../telemetry/metrics.js';
import { ApiProperty } from '../validation/swagger.js';
import { Readiness } from './readiness.js';

class Status {
  @ApiProperty({ enum: ['ok'] }) status!: 'ok';
}

@RunfeedController('Operations')
export class OperationsController {
  constructor(
    private readonly readiness: Readiness,
    private readonly metrics: Metrics,
  ) {}

  @Get('health')
  @Operation({ summary: 'Check the process', scope: 'open', responses: { 200: ['It is up.', Status] } })
  getHealth() {
    return { status: 'ok' };
  }

  @Get('ready')
  @Operation({
    summary: 'Check the database',
    scope: 'open',
    responses: { 200: ['It takes writes, and this instance is not stopping.', Status] },
    errors: ['unavailable'],
  })
  async getReady() {
    await this.readiness.assertReady();
    return { status: 'ok' };
  }

  @Get('metrics')
  @Operation({
    summary: 'Read Prometheus metrics',
    description: 'Needs an all-tenant credential.',
    scope: 'signed-in',
    responses: { 200: ["This instance's metrics."] },
    produces: 'text/plain',
  })
  async getMetrics(@CurrentCaller() caller: Caller, @Res() response: Response) {
    if (caller.tenant !== UNSCOPED) throw new ForbiddenError('Metrics need an all-tenant credential.');
    const { registry } = this.metrics;
    response.type(registry.contentType).send(await registry.metrics());
  }
}
