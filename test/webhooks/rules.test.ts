import { settingsFromEnvironment } from '../../src/config/environment.js';
import { addressRule, literalAddress } from '../../src/webhooks/rules/addresses.js';
import { retryDelayS } from '../../src/webhooks/rules/attempts.js';
import { rotated } from '../../src/webhooks/rules/secrets.js';
import { slackMessage } from '../../src/webhooks/rules/slack.js';
import { range } from '../support/until.js';

const words = (text) => text.trim().split(/\s+/);

describe('the rule for addresses, which opens no socket', () => {
  test('refuses all that is not public', () => {
    const notPublic = words(`
      0.0.0.0 127.0.0.1 127.255.255.254 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 169.254.0.1
      192.0.0.8 192.0.2.1 198.18.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
      :: ::1 ::ffff:10.0.0.1 ::ffff:7f00:1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 2001:db8::1
      fc00::1 fd12::1 fe80::1 fe80::1%eth0 fec0::1 ff02::1 a-name`);
    expect(notPublic.filter(addressRule([]))).toEqual([]);
  });

  test('accepts the public addresses beside those ranges', () => {
    const outside = words(
      '9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.128.0.0 223.255.255.255 2a00::1',
    );
    expect(outside.filter(addressRule([]))).toEqual(outside);
  });

  test('accepts an allowed range, and nothing beside it', () => {
    const isAllowed = addressRule(['10.1.0.0/16', 'fd00:1::/32', '192.168.0.7']);
    const tried = words('10.1.255.255 10.2.0.0 fd00:1::9 fd00:2::9 192.168.0.7 192.168.0.8 127.0.0.1');
    expect(tried.filter(isAllowed)).toEqual(['10.1.255.255', 'fd00:1::9', '192.168.0.7']);
  });

  test('finds an address in a URL however it is spelled', () => {
    const hosts = words('127.1 2130706433 0x7f.0.0.1 0177.0.0.1 [::ffff:127.0.0.1] receiver.example');
    expect(hosts.map((host) => literalAddress(new URL(`http://${host}/`)))).toEqual([
      ...range(4).map(() => '127.0.0.1'),
      '::ffff:7f00:1',
      undefined,
    ]);
  });
});

describe('the settings', () => {
  test('are read from the environment', () => {
    expect(
      settingsFromEnvironment({
        RUNFEED_WEBHOOK_ALLOW: '10.1.0.0/16, fd00::/8 127.0.0.1',
        RUNFEED_PUBLIC_URL: 'https://Example.com/runfeed/',
      }),
    ).toMatchObject({
      webhookAllow: ['10.1.0.0/16', 'fd00::/8', '127.0.0.1'],
      publicUrl: 'https://example.com/runfeed',
    });
  });

  test.each([
    ...words('10.0.0.0/33 10.0.0/8 ::/129 localhost 10.0.0.0/ *').map((bad) => [
      'RUNFEED_WEBHOOK_ALLOW',
      bad,
    ]),
    ...words(
      'example.com ftp://example.com https://example.com/?a https://u:p@example.com https://example.com/a|b',
    ).map((bad) => ['RUNFEED_PUBLIC_URL', bad]),
  ])('%s=%s stops the start', (name, value) => {
    expect(() => settingsFromEnvironment({ [name]: value })).toThrow(name);
  });
});

test('the first retry leaves time to be made within 10 s, and later ones back off to about twice a day', () => {
  const delays = range(9, 1).map(retryDelayS);
  expect(delays[0]).toBeLessThan(3);
  expect(delays).toEqual(delays.toSorted((one, other) => one - other));
  expect(retryDelayS(100) / 3600).toBeGreaterThanOrEqual(12);
  expect(retryDelayS(100) / 3600).toBeLessThan(14);
});

test('a rotation never lengthens an overlap, and only the newest secrets are kept', () => {
  const twice = rotated(rotated([{ secret: 'a' }], 'b', 10, 0), 'c', 100, 1_000);
  expect(twice).toEqual([{ secret: 'c' }, { secret: 'b', until: 101_000 }, { secret: 'a', until: 10_000 }]);
  expect(rotated(twice, 'd', 100, 10_000).map(({ secret }) => secret)).toEqual(['d', 'c', 'b']);
  expect(range(9).reduce((secrets, at) => rotated(secrets, `${at}`, 60, 0), [])).toHaveLength(5);
});

describe('a Slack message', () => {
  const messageFor = (name, tools = [name]) =>
    slackMessage({
      type: 'run.paused',
      data: {
        run: { run_id: 'r1', agent_name: name },
        pause: { kind: 'approval', pending_tool_calls: tools.map((tool) => ({ name: tool })) },
        console_url: 'https://runfeed.example/console/#/runs/r1',
      },
    });

  test.each([
    '<!channel> <!here|here> <@U123> <#C123> <!subteam^S1>',
    '@channel @everyone #general',
    '<https://forged.example|Open in Runfeed>',
    'https://forged.example www.forged.example forged。example pay@forged.example tel:555',
    '&lt;!channel&gt; *bold* `code` ~gone~\n> quoted \u202e',
  ])('keeps a name as text: %j', (name) => {
    const { text, blocks } = messageFor(name);
    const link = '<https://runfeed.example/console/#/runs/r1|Open in Runfeed>';
    expect(blocks[0].text.type).toBe('plain_text');
    expect(blocks[0].text.text.slice(0, -1)).not.toMatch(/[<>&@#*`~|.。:\n\u202e]/);
    expect(text).toBe(`${blocks[0].text.text} ${link}`);
    expect(blocks[1].elements).toEqual([{ type: 'mrkdwn', text: link, verbatim: true }]);
  });

  test('stays short', () => {
    const { text } = messageFor(
      'a'.repeat(255),
      range(1000).map((at) => `${at}`.repeat(80)),
    );
    expect(text).toContain('and 995 more');
    expect(text.length).toBeLessThan(700);
  });
});
