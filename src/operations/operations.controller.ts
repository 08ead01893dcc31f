import { Get, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { Caller } from '../access/caller.js';
import { Database } from '../database/database.js';
import { ForbiddenError } from '../domain/errors.js';
import { UNSCOPED } from '../domain/tenant-scope.js';
import { Guarded, RunfeedController } from '../http/operation.js';
import { STATUS, TEXT } from '../http/schemas.js';
import { Metrics } from '../telemetry/metrics.js';

@RunfeedController('Operations')
export class OperationsController {
  constructor(
    private readonly database: Database,
    private readonly metrics: Metrics,
  ) {}

  @Guarded({ summary: 'Check the process', needs: 'open', answers: { 200: ['It is up.', STATUS] } })
  @Get('health')
  getHealth() {
    return { status: 'ok' };
  }

  @Guarded({
    summary: 'Check the database',
    needs: 'open',
    answers: { 200: ['It answers, and takes writes.', STATUS] },
    errors: ['unavailable'],
  })
  @Get('ready')
  async getReady() {
    await this.database.assertWritable();
    return { status: 'ok' };
  }

  @Guarded({
    summary: 'Read Prometheus metrics',
    description: 'Needs an all-tenant credential.',
    needs: 'signed-in',
    answers: { 200: ["This instance's metrics.", TEXT, 'text/plain'] },
  })
  @Get('metrics')
  async getMetrics(@Req() request: Request, @Res() response: Response) {
    if (Caller.required(request).principal.tenant !== UNSCOPED)
      throw new ForbiddenError('Metrics need an all-tenant credential.');
    const { registry } = this.metrics;
    response.type(registry.contentType).send(await registry.metrics());
  }
}
