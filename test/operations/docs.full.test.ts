import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { createDatabase } from '../support/database.js';
import { spawnService } from '../support/process.js';
import { startReceiver } from '../webhooks/receiver.js';

const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const BLOCK = /(<!-- not run: .+ -->\s+)?^```(\w+)\n([^]*?)^```$(?:\s+```text\n([^]*?)^```$)?/gm;
const NEXT_BLOCK = '--next block--';

const read = (path) => readFileSync(path, 'utf8');
const squeeze = (text) => text.replace(/\s+/g, '');

function blocksOf(page, language) {
  return [...read(page).matchAll(BLOCK)].flatMap(([, notRun, written, code, output]) =>
    written === language && !notRun ? { code, output } : [],
  );
}

/** Defines `api` and the keys that every page uses. */
const [PRELUDE] = blocksOf('docs/getting-started.md', 'sh');

/** The other side of the examples that wait for someone: answers every pause, and finishes every run that is answered. */
const COUNTERPARTS = {
  'docs/queues.md': (api) => COUNTERPARTS['docs/workers.md'](api),
  async 'docs/workers.md'(api) {
    for (const { pause } of (await api.ok('GET', '/pending')).items) {
      const [route, answer] =
        pause.kind === 'input' ? ['input', { text: 'Europe' }] : ['approval', { approved: true }];
      await api.ok('POST', `/runs/${pause.run_id}/${route}`, {
        expected_pause_id: pause.pause_id,
        ...answer,
      });
    }
  },
  async 'docs/client.md'(api) {
    const claim = await api.ok('POST', '/claims', { agent_name: 'billing' });
    if (claim) await api.finish(claim.run.run_id);
  },
};

async function execute(command, args, env) {
  return (await promisify(execFile)(command, args, { env: { ...process.env, ...env }, timeout: 50_000 }))
    .stdout;
}

const RUNNERS = {
  sh: (codes, env) =>
    execute('bash', ['-euo', 'pipefail', '-c', [PRELUDE.code, ...codes].join(`\necho ${NEXT_BLOCK}\n`)], env),
  js: (codes, env) =>
    execute(
      process.execPath,
      ['--input-type=module', '-e', ['', ...codes].join(`\nconsole.log('${NEXT_BLOCK}');\n`)],
      env,
    ),
};

const examples = PAGES.flatMap((page) =>
  Object.keys(RUNNERS).map((language) => [page, language, blocksOf(page, language)]),
);

test.each(examples.filter(([, , blocks]) => blocks.length > 0))(
  '%s: its %s examples run as written',
  async (page, language, blocks) => {
    const database = await createDatabase();
    const service = await spawnService(database, { RUNFEED_WEBHOOK_ALLOW: '127.0.0.1/32' });
    const receiver = await startReceiver();
    const user = await service.root.issue();
    if (page === 'docs/client.md') await user.pause(await user.startRun());
    let done = false;
    const counterpart = (async () => {
      for (; !done; await sleep(50)) await COUNTERPARTS[page]?.(user);
    })();
    try {
      const env = {
        ...database.env,
        RUNFEED_URL: service.url,
        RUNFEED_ROOT_KEY: service.root.key,
        RUNFEED_KEY: user.key,
        RECEIVER_URL: receiver.url,
      };
      const outputs = (
        await RUNNERS[language](
          blocks.map(({ code }) => code),
          env,
        )
      )
        .split(NEXT_BLOCK)
        .slice(1);
      expect(outputs).toHaveLength(blocks.length);
      blocks.forEach(({ output }, at) => {
        const literal = output && squeeze(output).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
        if (literal) expect(squeeze(outputs[at])).toMatch(new RegExp(`^${literal.replaceAll('…', '.*')}$`));
        else expect(outputs[at]).not.toContain('about:blank');
      });
    } finally {
      done = true;
      await counterpart;
      await service.stop();
      await receiver.stop();
      await database.drop();
    }
  },
);

test('TypeScript examples are excerpts of code that is tested', () => {
  const files = ['examples', 'test'].flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((name) => join(folder, name)),
  );
  const sources = files.filter((path) => path.endsWith('.ts')).map((path) => squeeze(read(path)));
  const excerpts = PAGES.flatMap((page) => blocksOf(page, 'ts'));
  expect(excerpts.length).toBeGreaterThan(0);
  expect(excerpts.filter(({ code }) => !sources.some((source) => source.includes(squeeze(code))))).toEqual(
    [],
  );
});

test('the example of view rules starts a service', async () => {
  const rules = join(mkdtempSync(join(process.env.TEST_FOLDER, 'rules-')), 'rules.json');
  writeFileSync(rules, blocksOf('docs/views.md', 'json')[0].code);
  const database = await createDatabase();
  const service = await spawnService(database, { RUNFEED_VIEW_RULES: rules });
  expect(await service.stop()).toBe(0);
  await database.drop();
});

test('links lead to files and headings that exist', () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      const found =
        existsSync(target) &&
        (!anchor ||
          [...read(target).matchAll(/^#+ (.+)$/gm)].some(([, heading]) => anchorOf(heading) === anchor));
      return found ? [] : `${page} ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});
