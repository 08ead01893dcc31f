import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');

export function launchChromium() {
  const executablePath = ['chromium', 'chromium-browser', 'google-chrome']
    .flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
    .find(existsSync);
  if (!executablePath) throw new Error('The browser tests need chromium on PATH.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/**
 * One Chromium for a whole file, and a fresh profile for each test. Returns a function that opens a tab. An uncaught
 * error or a breach of a CSP fails the test.
 */
export function useBrowser(contextOptions = {}) {
  let browser;
  let context;
  let faults;
  beforeAll(async () => void (browser = await launchChromium()));
  afterAll(() => browser?.close());
  beforeEach(async () => {
    faults = [];
    context = await browser.newContext({
      viewport: { width: 1280, height: 800 },
      reducedMotion: 'reduce',
      ...contextOptions,
    });
    context.setDefaultTimeout(30_000);
    context.on('weberror', (event) => faults.push(event.error().stack));
    context.on('console', (message) => {
      if (/Content Security Policy|Trusted/.test(message.text())) faults.push(message.text());
    });
  });
  afterEach(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return () => context.newPage();
}

/** Opens the console at `address`, and signs in with the key of an `Api`. */
export async function signIn(page, { url, key }, address = '') {
  await page.goto(`${url}/console/${address}`);
  return enterKey(page, { key });
}

/** Signs in on the sign-in screen as it stands, without loading the page again. */
export async function enterKey(page, { key }) {
  await page.getByLabel('API key').fill(key);
  await button(page, 'Sign in').click();
  await connectionIs(page, 'Live');
  return page;
}

/** Keeps back the page's requests to `pattern`. The result is the list of their routes. */
export async function hold(page, pattern) {
  const held = [];
  await page.route(pattern, (route) => void held.push(route));
  return held;
}

export const button = (within, name) => within.getByRole('button', { name, exact: true });
export const sees = (within, text) => within.getByText(text).first().waitFor();
export const connectionIs = (page, state) => sees(page.getByRole('status', { name: 'Connection' }), state);

/** What axe-core finds serious or critical on the page as it stands. */
export async function seriousFindings(page) {
  await page.evaluate(`window.axe || (() => { ${AXE} })(), undefined`);
  const { violations } = await page.evaluate(`axe.run({ resultTypes: ['violations'], preload: false })`);
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .map(({ id, nodes }) => `${id}: ${nodes.map((node) => node.target).join(', ')}`);
}

/** Nothing scrolls sideways, and axe-core finds nothing serious, on a phone and at a desk. */
export async function expectSoundAtBothWidths(page) {
  for (const width of [360, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    const overflows = await page.evaluate(() =>
      [...document.querySelectorAll('html, main, .inbox-detail, .virtual, .run-side, .list-table')].some(
        (box) => box.scrollWidth > box.clientWidth,
      ),
    );
    expect({ width, overflows, findings: await seriousFindings(page) }).toEqual({
      width,
      overflows: false,
      findings: [],
    });
  }
}

/** A worker and a reviewer in a tenant of their own, so that each test starts from an empty inbox. */
export async function newTeam(service, moreScopes = []) {
  const tenant_id = randomUUID();
  const scopes = ['runs:all', 'runs:read', 'runs:respond', 'runs:approve', ...moreScopes];
  const member = (subject, request) => service.root.issue({ subject, tenant_id, scopes, ...request });
  const worker = await service.root.issue({ tenant_id });
  return {
    tenant_id,
    worker,
    member,
    reviewer: await member('reviewer'),
    /** Starts a run and pauses it. `address` is the pause's place in the console. */
    async paused(pause, run) {
      const runId = await worker.startRun(run);
      const pauseId = await worker.pause(runId, pause);
      return { runId, pauseId, address: `#/inbox/${runId}/${pauseId}` };
    },
  };
}

export const inboxRows = (page) => page.getByRole('region', { name: 'Waiting pauses' }).getByRole('link');
export const pausePanel = (page) => page.getByRole('region', { name: 'Pause', exact: true });
export const reports = (page) => page.getByRole('region', { name: 'Reports' });
export const timeline = (page) => page.getByRole('region', { name: 'Timeline' });
