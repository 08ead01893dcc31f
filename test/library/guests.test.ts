import { Controller, Get, Inject, Param, Post, Req, Sse, UseFilters, UseGuards } from '@nestjs/common';
import * as runfeed from 'runfeed';
import { Api, approval, outcome, USER_SCOPES } from '../support/api.js';
import { moduleOf, useHost, WORKER } from './host.js';

const { audienceOf, Caller, CurrentCaller, GuestAware, RequireScopes } = runfeed;

class LiveGuard {
  constructor(@Inject(runfeed.EventFeed) private readonly feed) {}

  async canActivate(context) {
    const request = context.switchToHttp().getRequest();
    const { tenant } = Caller.required(request).principal;
    return runfeed.openLiveResponse(context, await this.feed.follow(tenant, request.params.runId));
  }
}

/** Apart from `aware`, it is written with no thought of guests. */
@Controller(':runId')
@UseGuards(runfeed.TenantGuard, runfeed.RunOwnershipGuard)
@UseFilters(runfeed.ProblemFilter)
@RequireScopes('runs:read')
class TasksController {
  constructor(@Inject(runfeed.RunStore) private readonly store) {}

  @Get('unaware')
  unaware(@CurrentCaller() { principal }, @Param('runId') runId) {
    return this.store.getPending(principal.tenant, runId);
  }

  @Get('aware')
  @GuestAware()
  aware(@CurrentCaller() { principal }, @Param('runId') runId) {
    return this.store.getPending(principal.tenant, runId, { audience: audienceOf(principal) });
  }

  @Post('cancel')
  @RequireScopes()
  cancel(@CurrentCaller() { principal }, @Param('runId') runId) {
    return this.store.cancel(principal.tenant, runId, {}, { actor: principal });
  }

  @Sse('live')
  @UseGuards(LiveGuard)
  live(@Req() request) {
    return runfeed.liveStream(request);
  }
}

const authenticator = () => ({ subject: 'controller', tenant: 'acme', scopes: USER_SCOPES });
const host = useHost(
  (settings) =>
    moduleOf({
      imports: [runfeed.RunfeedModule.forRoot({ ...settings, authenticator })],
      controllers: [TasksController],
    }),
  () => undefined,
);

test("a host's own routes show a guest the approval that names them, and nothing of the next pause", async () => {
  const [{ store }, guest] = [host, new Api(host.url)];
  const runId = (await store.createRun('acme', { agent_name: 'billing' }, WORKER)).run.run_id;
  const { pause_id } = await store.pause('acme', runId, approval({ approvers: ['user:controller'] }), WORKER);
  expect((await guest.ok('GET', `/${runId}/unaware`)).pending_tool_calls[0].params).toEqual({ amount: 40 });
  expect(outcome(await guest.post(`/${runId}/cancel`))).toBe('403 forbidden');
  const feed = await guest.feed(`/${runId}/live`);
  await feed.received(2);

  const decision = { expected_pause_id: pause_id, approved: true };
  await store.submitApproval('acme', runId, decision, { actor: authenticator() });
  await store.claim('acme', runId, {}, WORKER);
  await store.pause('acme', runId, { kind: 'input', question: 'secret' }, WORKER);
  expect(outcome(await guest.get(`/${runId}/unaware`))).toBe('403 forbidden');
  expect(await guest.ok('GET', `/${runId}/aware`)).toMatchObject({ kind: 'input', question: null });
  await feed.received(5);
  feed.close();
  expect(feed.events.at(-1).data).toMatchObject({ kind: 'input', question: null });
});
