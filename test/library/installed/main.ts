/** An application that has Runfeed installed. It compiles as CommonJS and as ESM, beside the passport example. */
import {
  Body,
  Controller,
  Delete,
  Module,
  Param,
  Post,
  ValidationPipe,
  VersioningType,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { IsString } from 'class-validator';
import { RunfeedClient } from 'runfeed/client';
import { map } from 'rxjs';
import { Column, DataSource, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { AppModule, AuthModule, Users } from './app.module.js';

@Entity()
class Note {
  @PrimaryGeneratedColumn() id!: number;
  @Column() text!: string;
}

class Draft {
  @IsString() text!: string;
}

const { OWN_DATABASE_URL: url, PREFIXED, INTERCEPTED, SWAGGER } = process.env;
const ownData = new DataSource({ type: 'postgres', url, entities: [Note], synchronize: true });

@Controller()
class OwnController {
  constructor(private readonly users: Users) {}

  @Post('notes')
  note(@Body() { text }: Draft) {
    return ownData.manager.save(Note, { text });
  }

  @Delete('users/:id')
  dismiss(@Param('id') id: string) {
    this.users.delete(id);
  }
}

@Module({ imports: [AppModule, AuthModule], controllers: [OwnController] })
class HostModule {}

async function bootstrap() {
  await ownData.initialize();
  const app = await NestFactory.create(HostModule, { logger: ['warn'] });
  for (const name of ['ann', 'bob'])
    app
      .get(Users)
      .set(name, { company: 'acme', scopes: ['runs:read', 'runs:write', 'runs:approve', 'runs:payloads'] });
  app.useGlobalPipes(new ValidationPipe({ whitelist: true, forbidNonWhitelisted: true, transform: true }));
  if (INTERCEPTED)
    app.useGlobalInterceptors({ intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))) });
  if (PREFIXED)
    app.setGlobalPrefix('api').enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });
  if (SWAGGER) {
    const { DocumentBuilder, SwaggerModule } = await import('@nestjs/swagger' as string);
    SwaggerModule.setup('docs', app, SwaggerModule.createDocument(app, new DocumentBuilder().build()));
  }
  await app.listen(0, '127.0.0.1');
  console.log(`${RunfeedClient.name} can reach ${await app.getUrl()}`);
}
void bootstrap();
