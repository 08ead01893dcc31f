import { Module, type MiddlewareConsumer, type NestModule } from '@nestjs/common';
import cors from 'cors';
import { Settings } from '../config/settings.js';

const PATHS = [
  'me',
  'keys',
  'keys/*rest',
  'webhooks',
  'webhooks/*rest',
  'runs',
  'runs/*rest',
  'pending',
  'pauses',
  'claims',
  'appends',
  'bulk/*rest',
  'live',
  'stats',
];

/** Lets the listed origins call the built-in API routes, and touches no other route. */
@Module({})
export class CorsModule implements NestModule {
  constructor(private readonly settings: Settings) {}

  configure(consumer: MiddlewareConsumer): void {
    const { corsOrigins } = this.settings;
    if (corsOrigins.length === 0) return;
    const options = {
      origin: corsOrigins,
      methods: ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'],
      allowedHeaders: [
        'Authorization',
        'Content-Type',
        'Last-Event-ID',
        'Idempotency-Key',
        'Runfeed-Claim',
        'X-Request-Id',
      ],
      exposedHeaders: ['Retry-After', 'X-Request-Id'],
      maxAge: 600,
    };
    consumer.apply(cors(options)).forRoutes(...PATHS);
  }
}
