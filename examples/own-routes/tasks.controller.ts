import { Body, Controller, Get, Param, ParseIntPipe, Post, Query, Req, Sse } from '@nestjs/common';
import { UseFilters, UseGuards } from '@nestjs/common';
import type { Request } from 'express';
import { Caller, CurrentCaller, RequireScopes, RunOwnershipGuard, TenantGuard } from 'runfeed';
import { liveStream, ProblemFilter, RunStore } from 'runfeed';
import { DecisionDto, toReview, toStep } from './dtos.js';
import { LiveGuard } from './live.guard.js';

@Controller('tasks/:runId')
@UseGuards(TenantGuard, RunOwnershipGuard)
@UseFilters(ProblemFilter)
@RequireScopes('runs:read')
export class TasksController {
  constructor(private readonly store: RunStore) {}

  @Get('review')
  async review(@CurrentCaller() { principal }: Caller, @Param('runId') runId: string) {
    const pause = await this.store.getPending(principal.tenant, runId);
    return { review: pause && toReview(pause) };
  }

  @Get('steps')
  async steps(
    @CurrentCaller() { principal }: Caller,
    @Param('runId') runId: string,
    @Query('after', new ParseIntPipe({ optional: true })) after?: number,
  ) {
    const query = { after_sequence_index: after };
    return (await this.store.getEventViews(principal.tenant, runId, query)).items.map(toStep);
  }

  @Post('decision')
  @RequireScopes('runs:approve')
  async decide(
    @CurrentCaller() { principal }: Caller,
    @Param('runId') runId: string,
    @Body() dto: DecisionDto,
  ) {
    const answer = { expected_pause_id: dto.reviewId, approved: dto.approve };
    const run = await this.store.submitApproval(principal.tenant, runId, answer, { actor: principal });
    return { state: run.status };
  }

  @Sse('live')
  @UseGuards(LiveGuard)
  live(@Req() request: Request) {
    return liveStream(request);
  }
}
