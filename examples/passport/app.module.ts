import { Controller, Get, Injectable, Module, Param, UseFilters, UseGuards } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { AuthGuard, PassportStrategy } from '@nestjs/passport';
import { ExtractJwt, Strategy } from 'passport-jwt';
import {
  Caller,
  CurrentCaller,
  ProblemFilter,
  RequireScopes,
  RunfeedModule,
  RunOwnershipGuard,
  RunStore,
  TenantGuard,
  type Authenticator,
  type Scope,
} from 'runfeed';

interface Session {
  userId: string;
  expiresAt: Date;
}

/** Stands in for the application's own table of people. */
@Injectable()
export class Users extends Map<string, { company: string; scopes: Scope[] }> {}

@Injectable()
class JwtStrategy extends PassportStrategy(Strategy) {
  constructor() {
    super({ jwtFromRequest: ExtractJwt.fromAuthHeaderAsBearerToken(), secretOrKey: process.env.JWT_SECRET! });
  }

  validate({ sub, exp }: { sub: string; exp: number }): Session {
    return { userId: sub, expiresAt: new Date(exp * 1000) };
  }
}

@Module({
  providers: [Users, JwtStrategy, { provide: APP_GUARD, useClass: AuthGuard('jwt') }],
  exports: [Users],
})
export class AuthModule {}

function authenticatorFor(users: Users): Authenticator {
  return (request) => {
    const session = request.user as Session | undefined;
    const user = session && users.get(session.userId);
    if (!user) return undefined;
    return {
      subject: session.userId,
      tenant: user.company,
      scopes: user.scopes,
      expiresAt: session.expiresAt,
    };
  };
}

@Controller('tasks/:runId')
@UseGuards(TenantGuard, RunOwnershipGuard)
@UseFilters(ProblemFilter)
@RequireScopes('runs:read')
export class TasksController {
  constructor(private readonly store: RunStore) {}

  @Get()
  async state(@CurrentCaller() { tenant }: Caller, @Param('runId') runId: string) {
    return { state: (await this.store.getRun(tenant, runId)).status };
  }
}

const runfeed = RunfeedModule.forRootAsync({
  routes: true,
  imports: [AuthModule],
  inject: [Users],
  useFactory: (users: Users) => ({
    databaseUrl: process.env.DATABASE_URL,
    dataDir: process.env.RUNFEED_DATA_DIR,
    authenticator: authenticatorFor(users),
  }),
});

@Module({ imports: [AuthModule, runfeed], controllers: [TasksController] })
export class AppModule {}
