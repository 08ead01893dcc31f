// Scripted agents that between them show every kind of pause. `restS` is the time between one's runs.

/** Asks for an approval, uses the tools that get it, and says how it went. */
async function useIfApproved({ run, say, use }, request) {
  const { outcome, tool_calls } = await run.ask({ kind: 'approval', ...request });
  const approved = tool_calls.filter((call) => call.approved);
  for (const call of approved) await use(call.name, call.edited_params ?? call.params);
  await say(
    outcome === 'expired'
      ? 'Nobody answered in time, so I changed nothing.'
      : `I carried out ${approved.length} of ${tool_calls.length}, as decided.`,
  );
}

export const cast = [
  {
    agent_name: 'billing-agent',
    tenant: 'web-shop',
    owner_id: 'billing-clerk',
    tools: ['list_invoices', 'issue_credit', 'send_email'],
    restS: 15,
    async play(stage, round) {
      const invoice = `INV-${7300 + round}`;
      await stage.use('list_invoices', { status: 'disputed' });
      await stage.say(
        `${invoice} billed twelve seats, but only nine were in use. I propose a credit and a note.`,
      );
      await useIfApproved(stage, {
        reason: 'Credits over $100 need approval. You can change the amount or the wording.',
        tool_calls: [
          {
            id: 'credit',
            name: 'issue_credit',
            editable: true,
            params: { invoice, amount_usd: 135 },
            input_schema: {
              type: 'object',
              properties: {
                invoice: { type: 'string' },
                amount_usd: { type: 'number', exclusiveMinimum: 0, maximum: 500 },
              },
              required: ['invoice', 'amount_usd'],
            },
          },
          {
            id: 'email',
            name: 'send_email',
            editable: true,
            params: {
              to: '<EMAIL_1>',
              subject: `A credit on ${invoice}`,
              body: 'We have credited three unused seats.',
            },
          },
        ],
      });
    },
  },
  {
    agent_name: 'payments-agent',
    tenant: 'web-shop',
    owner_id: 'billing-clerk',
    tools: ['match_delivery', 'pay_supplier'],
    restS: 20,
    async play(stage, round) {
      const invoice = `SUP-${410 + round}`;
      await stage.use('match_delivery', { invoice });
      await stage.say(`${invoice} matches its order and its delivery note, and is due on Friday.`);
      await useIfApproved(stage, {
        reason: 'A payment over $10,000 needs two people from finance.',
        approvers: ['group:finance'],
        required_approvals: 2,
        escalate: [{ after_s: 300, approvers: ['group:directors'] }],
        tool_calls: [{ id: 'pay', name: 'pay_supplier', params: { invoice, amount_usd: 18_400 } }],
      });
    },
  },
  {
    agent_name: 'release-agent',
    tenant: 'platform',
    owner_id: 'release-manager',
    tools: ['run_tests', 'promote_build'],
    restS: 20,
    async play(stage, round) {
      await stage.use('run_tests', { suite: 'smoke' });
      await stage.say(
        'The smoke tests pass and the canary is healthy. The release window is open for three minutes.',
      );
      await useIfApproved(stage, {
        reason: 'This changes production.',
        expires_in_s: 180,
        tool_calls: [
          {
            id: 'promote',
            name: 'promote_build',
            params: { service: 'checkout', version: `2.${round}.0`, regions: ['eu-west', 'us-east'] },
          },
        ],
      });
    },
  },
  {
    agent_name: 'secrets-agent',
    tenant: 'platform',
    owner_id: 'security-lead',
    tools: ['rotate_credential'],
    restS: 30,
    async play(stage) {
      await stage.say('A database credential is 90 days old and due for rotation.');
      await useIfApproved(stage, {
        reason: 'The worker did not record the arguments, so this call can only be rejected.',
        tool_calls: [{ id: 'rotate', name: 'rotate_credential', params: null }],
      });
    },
  },
  {
    agent_name: 'booking-agent',
    tenant: 'travel-desk',
    owner_id: 'office-manager',
    tools: ['search_trains', 'hold_seat'],
    restS: 20,
    async play({ run, say, use }) {
      await use('search_trains', { from: 'Lyon', to: 'Paris' });
      await say('Three trains arrive before the meeting, at about the same fare.');
      const { text } = await run.ask({
        kind: 'input',
        question: 'Which train should I hold?',
        options: ['06:34, direct', '07:04, direct', '07:21, one change'],
      });
      await use('hold_seat', { choice: text });
      await say('The seat is held until tomorrow.');
    },
  },
  {
    agent_name: 'workshop-agent',
    tenant: 'travel-desk',
    owner_id: 'office-manager',
    tools: ['book_room'],
    restS: 20,
    async play({ run, say, use }) {
      await say('I can book a room for the workshop once I have a few details.');
      const { value } = await run.ask({
        kind: 'input',
        question: 'What should I book for the workshop?',
        schema: {
          type: 'object',
          properties: {
            day: { type: 'string', format: 'date', title: 'Day' },
            people: { type: 'integer', title: 'People', minimum: 2, maximum: 40, default: 12 },
            layout: {
              type: 'string',
              title: 'Layout',
              default: 'round',
              oneOf: [
                { const: 'round', title: 'One round table' },
                { const: 'rows', title: 'Rows of chairs' },
              ],
            },
            extras: {
              type: 'array',
              title: 'Extras',
              items: { type: 'string', enum: ['Projector', 'Whiteboard', 'Lunch'] },
            },
            note: { type: 'string', title: 'Note', description: 'The venue will read this.' },
          },
          required: ['day', 'people', 'layout'],
        },
      });
      await use('book_room', value);
      await say(`A room for ${value.people} is booked on ${value.day}.`);
    },
  },
  {
    agent_name: 'expenses-agent',
    tenant: 'travel-desk',
    owner_id: 'office-manager',
    tools: ['read_time_zone'],
    restS: 30,
    async play({ run, say }) {
      await say('To date these receipts I need the time zone of your browser.');
      const { tool_calls } = await run.ask({
        kind: 'client_tool',
        tool_calls: [{ id: 'zone', name: 'read_time_zone', target: 'client', params: { format: 'iana' } }],
      });
      await say(
        tool_calls[0].success
          ? 'The receipts are filed in your time zone.'
          : 'The receipts are filed in UTC.',
      );
    },
  },
  {
    agent_name: 'migration-agent',
    tenant: 'platform',
    owner_id: 'database-admin',
    tools: ['copy_rows'],
    restS: 30,
    async play({ run, say, use }) {
      await use('copy_rows', { table: 'orders', batch: 1 });
      await say('The first batch is copied, and its checksums match.');
      await run.ask({ kind: 'paused', message: 'Resume when you have checked the load on the replica.' });
      await use('copy_rows', { table: 'orders', batch: 2 });
      await say('Every row is copied.');
    },
  },
  {
    agent_name: 'catalog-agent',
    tenant: 'web-shop',
    owner_id: 'merchandiser',
    tools: ['fetch_prices', 'update_listing'],
    restS: 25,
    async play({ run, say, use }, round) {
      await say('I am comparing our listings with the price list that the supplier published this morning.');
      if (round % 4 === 2) {
        await use('fetch_prices', { supplier: 'primary' }, { success: false });
        await run.finish({ status: 'error', error: 'The supplier did not answer.' });
        return;
      }
      await use('fetch_prices', { supplier: 'primary' });
      for (const product of ['desk lamp', 'monitor arm', 'keyboard tray', 'cable sleeve']) {
        await say(
          `The ${product} has a new supplier price. The change is within the margin rule, so I am applying it.`,
        );
        await use('update_listing', { product });
      }
      await say('Four listings are updated. None needed approval.');
    },
  },
];
