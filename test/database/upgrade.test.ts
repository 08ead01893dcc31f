import { parseJson } from '../../src/domain/json.js';
import { Api, delta, outcome } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { KINDS } from '../support/database.js';
import { spawnService } from '../support/process.js';
import { contentsOf, FORMATS, restoreFormat } from './formats.js';

describe.each(FORMATS.flatMap((format) => KINDS.map((kind) => [format, kind])))(
  'storage format %s on %s',
  (format, kind) => {
    const keep = useCleanup(afterAll);
    const { keys, runs, exchanges, liveCursor } = contentsOf(format, kind);
    const path = (name, route = '') => `/runs/${runs[name]}${route}`;
    let service, worker, finance;

    beforeAll(async () => {
      service = await keep(spawnService(await keep(restoreFormat(format, kind))));
      [worker, finance] = [keys.worker, keys.finance].map((key) => new Api(service.url, key));
    });

    const repeat = ({ key, method, path, body, headers }) =>
      new Api(service.url, key).send(method, path, body, headers);
    const sent = (method) => exchanges.filter((exchange) => exchange.method === method);
    const answer = async (api, name, route, body) =>
      api.post(path(name, route), {
        expected_pause_id: (await api.ok('GET', path(name))).pause_id,
        ...body,
      });

    test('holds a run in every status', async () => {
      const { items } = await service.root.ok('GET', '/runs');
      expect(new Set(items.map((run) => run.status)).size).toBe(9);
    });

    test('gives its runs the fields that came later', async () => {
      const { items } = await service.root.ok('GET', '/runs?failure_reason=worker_lost');
      const { created_at: finished_at } = (await worker.history(runs.lost)).at(-1);
      const usage = { input_tokens: 10, output_tokens: 3, cost_usd: 0.3 };
      expect(items).toMatchObject([
        { run_id: runs.lost, created_by: 'Worker@Example.com', attempt: 1, finished_at, usage },
      ]);
    });

    test('answers every read as it did', async () => {
      for (const read of sent('GET')) {
        const { text } = await repeat(read);
        expect([read.path, parseJson(text)]).toMatchObject([read.path, parseJson(read.answer)]);
      }
    });

    test('answers every retry as it did, and writes nothing', async () => {
      const before = await service.root.ok('GET', '/runs');
      for (const write of sent('POST')) {
        const { status, text } = await repeat(write);
        const first = parseJson(write.answer);
        // A repeated start gives its run as it stands.
        const expected = write.path === '/runs' ? [200, { run_id: first.run_id }] : [status, first];
        expect([write.path, status, parseJson(text)]).toMatchObject([write.path, ...expected]);
      }
      expect(await service.root.ok('GET', '/runs')).toEqual(before);
    });

    test('matches its e-mail addresses in any letter case', async () => {
      const [maya, lowerWorker] = await Promise.all(
        ['mAYA@example.COM', 'worker@example.com'].map((subject) => service.root.issue({ subject })),
      );
      for (const query of ['', '?owner_id=maya@example.com'])
        expect((await maya.ok('GET', `/runs${query}`)).items).toMatchObject([{ run_id: runs.running }]);
      const start = sent('POST').find(({ answer }) => answer.includes(runs.error));
      expect(await repeat({ ...start, key: lowerWorker.key })).toMatchObject({
        status: 200,
        body: { run_id: runs.error },
      });
    });

    test('takes every unfinished run to its end, and a feed of all runs on from its cursor', async () => {
      const feed = await service.root.feed('/live', { 'last-event-id': liveCursor });
      expect(outcome(await answer(worker, 'waiting_approval', '/approval', { approved: true }))).toBe(
        '403 not_an_approver',
      );
      const answers = [
        await answer(finance, 'waiting_approval', '/approval', { approved: true }),
        await answer(worker, 'waiting_human_input', '/input', { text: 'a' }),
        await answer(worker, 'waiting_client_tool', '/tool-results', {
          results: [{ call_id: 'c1', success: true }],
        }),
      ];
      expect(answers.map(outcome)).toEqual(['200', '200', '200']);
      expect(await worker.claim(runs.queued)).toMatchObject({
        input: 'private',
        checkpoint: { step: 2 },
        pause: {
          checkpoint: { step: 2 },
          tool_calls: [{ edited_params: { to: 'real@example.com', amount: 25 } }],
        },
      });
      const waited = ['waiting_approval', 'waiting_human_input', 'waiting_client_tool'];
      for (const name of waited) await worker.claim(runs[name]);
      for (const name of [...waited, 'queued', 'claimed']) await worker.finish(runs[name]);

      expect((await worker.append(runs.running, delta('on'))).first_sequence_index).toBe(152);
      await worker.ok('POST', path('running', '/cancel'), { force: true });
      expect((await worker.ok('GET', path('paused'))).status).toBe('cancelled');
      await service.root.finish(runs['asked to cancel'], { status: 'cancelled' });
      expect((await worker.history(runs['asked to cancel'])).at(-1).data.requested_by).toBe(
        'Worker@Example.com',
      );

      await feed.received(15);
      feed.close();
      expect(feed.events[0]).toMatchObject({
        event_type: 'run.resumed',
        run: { run_id: runs.waiting_approval },
      });
      expect(service.stdout).not.toContain('"level":"error"');
    });
  },
);
