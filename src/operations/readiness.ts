import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import { UnavailableError } from '../domain/errors.js';

/** Whether a load balancer should send requests here. */
@Injectable()
export class Readiness {
  isStopping = false;

  constructor(private readonly database: Database) {}

  async assertReady(): Promise<void> {
    if (this.isStopping) throw new UnavailableError('This instance is stopping.');
    await this.database.assertWritable();
  }
}
