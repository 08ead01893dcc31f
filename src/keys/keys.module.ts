import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { DatabaseModule } from '../database/database.module.js';
import { StoreModule } from '../store/store.module.js';
import { KeysController } from './keys.controller.js';
import { KeysService } from './keys.service.js';

@Module({
  imports: [AccessModule, DatabaseModule, StoreModule],
  controllers: [KeysController],
  providers: [KeysService],
})
export class KeysModule {}
