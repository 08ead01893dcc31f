import { Body, Controller, Get, Inject, Post, Req, Sse, UseFilters, UseGuards } from '@nestjs/common';
import { filter } from 'rxjs';
import {
  Caller,
  CurrentCaller,
  EventFeed,
  lastEventId,
  liveStream,
  openLiveResponse,
  Open,
  ProblemFilter,
  RequireScopes,
  RunOwnershipGuard,
  RunStore,
  TenantGuard,
} from 'runfeed';

class DashboardGuard {
  constructor(@Inject(EventFeed) private readonly feed) {}

  async canActivate(context) {
    const request = context.switchToHttp().getRequest();
    const caller = Caller.required(request);
    const options = { caller, after: request.get('Last-Event-ID') };
    return openLiveResponse(context, await this.feed.followAll(caller.principal.tenant, {}, options));
  }
}

const hidingDeltas = ({ items$ }) => items$.pipe(filter((item) => item.data?.event_type !== 'message.delta'));
export const WRAPPERS = {
  spread: (following) => ({ ...following, items$: hidingDeltas(following) }),
  rebuilt: (following) => ({
    drainedTerminal: following.drainedTerminal,
    items$: hidingDeltas(following),
    close: () => following.close(),
  }),
  inherited: (following) => Object.create(following, { items$: { value: hidingDeltas(following) } }),
  redefined: (following) => Object.defineProperty(following, 'items$', { value: hidingDeltas(following) }),
  proxied: (following) =>
    new Proxy(following, { get: (target, key) => (key === 'items$' ? hidingDeltas(target) : target[key]) }),
};

class WrappingGuard {
  constructor(@Inject(EventFeed) private readonly feed) {}

  async canActivate(context) {
    const request = context.switchToHttp().getRequest();
    const query = { after_sequence_index: lastEventId(request) };
    const following = await this.feed.follow('acme', request.params.run_id, query);
    return openLiveResponse(context, WRAPPERS[request.params.wrapper](following));
  }
}

/** What the host's request log and its handler saw of each body. */
export const seen = { logged: [], handled: [] };

@Controller('own')
@UseGuards(TenantGuard)
@UseFilters(ProblemFilter)
export class OwnController {
  constructor(@Inject(RunStore) private readonly store) {}

  @Get('undeclared')
  undeclared() {
    return 'reached';
  }

  @Open()
  @Post('echo')
  echo(@Body() body) {
    return body;
  }

  @RequireScopes()
  @Get('me')
  me(@CurrentCaller() caller) {
    return caller.principal.subject;
  }

  @RequireScopes('runs:erase')
  @Get('erasers')
  erasers() {
    return 'reached';
  }

  @RequireScopes('runs:read')
  @UseGuards(RunOwnershipGuard)
  @Get('runs/:run_id')
  owner(@CurrentCaller() caller) {
    return caller.run.owner_id;
  }

  @Open()
  @UseGuards(RunOwnershipGuard)
  @Get('open-runs/:run_id')
  ownershipAlone() {
    return 'reached';
  }

  @RequireScopes('runs:read')
  @UseGuards(DashboardGuard)
  @Sse('live')
  live(@Req() request) {
    return liveStream(request);
  }

  @Open()
  @UseGuards(WrappingGuard)
  @Sse('wrapped/:wrapper/:run_id')
  wrapped(@Req() request) {
    return liveStream(request);
  }

  @Open()
  @Post('runs/notes')
  note(@Req() request) {
    seen.handled.push('reached');
    return request.path;
  }

  @RequireScopes('runs:write')
  @Post('runs')
  async start(@CurrentCaller() { principal }, @Body() input) {
    return (
      await this.store.createRun(principal.tenant, { agent_name: 'billing', input }, { actor: principal })
    ).run.run_id;
  }
}
