/**
 * The textbook design: Nest's `@Sse` on Express, one INSERT and NOTIFY per event, and a Subject per run.
 * It has prepared statements, one round trip per event and paged history, and no auth or redaction.
 */
import 'reflect-metadata';
import { Body, Controller, Get, Headers, Module, Param, Post, Sse } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import pg from 'pg';
import { Observable, Subject } from 'rxjs';

const PAGE_EVENTS = 1000;
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS runs (
    run_id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    last_sequence_index integer NOT NULL DEFAULT -1);
  CREATE TABLE IF NOT EXISTS events (
    run_id uuid REFERENCES runs,
    sequence_index integer,
    event_type text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    data json NOT NULL,
    PRIMARY KEY (run_id, sequence_index))`;
const APPEND = `
  WITH run AS (
    UPDATE runs SET last_sequence_index = last_sequence_index + 1 WHERE run_id = $1 RETURNING *
  ), event AS (
    INSERT INTO events (run_id, sequence_index, event_type, data)
    SELECT run_id, last_sequence_index, $2, $3 FROM run RETURNING *
  )
  SELECT sequence_index, pg_notify('events', row_to_json(event)::text) FROM event`;
const HISTORY = `
  SELECT sequence_index, event_type, created_at, data FROM events
  WHERE run_id = $1 AND sequence_index > $2 ORDER BY sequence_index LIMIT ${PAGE_EVENTS}`;

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const subjects = new Map();

async function insert(database, runId, event) {
  const values = [runId, event.event_type, JSON.stringify(event.data)];
  return (await database.query({ name: 'append', text: APPEND, values })).rows[0].sequence_index;
}

async function insertAll(runId, events) {
  const client = await pool.connect();
  try {
    let last;
    await client.query('BEGIN');
    for (const event of events) last = await insert(client, runId, event);
    await client.query('COMMIT');
    client.release();
    return last;
  } catch (error) {
    client.release(error);
    throw error;
  }
}

/** Subscribes first and holds live events back until history has been sent, so that none is missed. */
function follow(runId, cursor, subscriber) {
  if (!subjects.has(runId)) subjects.set(runId, new Subject());
  const subject = subjects.get(runId);
  let held = [];
  const send = (event) => {
    if (event.sequence_index <= cursor) return;
    cursor = event.sequence_index;
    subscriber.next({ id: String(cursor), data: event });
  };
  const sendHistory = async () => {
    let rows;
    do {
      ({ rows } = await pool.query({ name: 'history', text: HISTORY, values: [runId, cursor] }));
      rows.forEach(send);
    } while (rows.length === PAGE_EVENTS && !subscriber.closed);
    held.forEach(send);
    held = null;
  };
  subscriber.add(subject.subscribe((event) => (held ? held.push(event) : send(event))));
  subscriber.add(() => subject.observed || subjects.delete(runId));
  subscriber.next({ comment: 'open' });
  sendHistory().catch((error) => subscriber.error(error));
}

class RunsController {
  ready() {}

  async create() {
    return (await pool.query('INSERT INTO runs DEFAULT VALUES RETURNING run_id')).rows[0];
  }

  async append(runId, { events }) {
    const last = await (events.length === 1 ? insert(pool, runId, events[0]) : insertAll(runId, events));
    return { last_sequence_index: last };
  }

  live(runId, lastEventId) {
    return new Observable((subscriber) => follow(runId, Number(lastEventId ?? -1), subscriber));
  }
}

// JavaScript has no decorator syntax for these yet.
function route(method, decorator, ...parameters) {
  const { prototype } = RunsController;
  parameters.forEach((parameter, index) => parameter(prototype, method, index));
  decorator(prototype, method, Object.getOwnPropertyDescriptor(prototype, method));
}
route('ready', Get('ready'));
route('create', Post('runs'));
route('append', Post('runs/:id/events'), Param('id'), Body());
route('live', Sse('runs/:id/live'), Param('id'), Headers('last-event-id'));
Controller()(RunsController);
class BaselineModule {}
Module({ controllers: [RunsController] })(BaselineModule);

await pool.query(SCHEMA);
const listener = new pg.Client(process.env.DATABASE_URL);
listener.on('notification', ({ payload }) => {
  const { run_id: runId, ...event } = JSON.parse(payload);
  subjects.get(runId)?.next(event);
});
await listener.connect();
await listener.query('LISTEN events');

const app = await NestFactory.create(BaselineModule, { logger: ['error'] });
app.set('etag', false);
await app.listen(process.env.PORT, '127.0.0.1');
