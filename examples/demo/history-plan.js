// What the demo's agents did in the last 30 days. It is all made up, from a seed.

const DAYS = 30;
const [MINUTE_S, HOUR_S, DAY_S] = [60, 3_600, 86_400];
/** From Sunday. */
const WEEKDAY_LOAD = [0.2, 1.25, 1.1, 1, 1.05, 0.8, 0.25];

const person = (subject, name, answerS) => ({ actor: { subject, name, groups: ['finance'] }, answerS });
const SUPPORT_LEAD = person('support-lead', 'Support lead', 4 * MINUTE_S);
const DUTY_MANAGER = person('duty-manager', 'Duty manager', 12 * MINUTE_S);
const CONTROLLER = person('controller', 'Financial controller', 50 * MINUTE_S);
const TREASURER = person('treasurer', 'Treasurer', 25 * MINUTE_S);
const ON_CALL = person('on-call-engineer', 'On-call engineer', 2 * MINUTE_S);
const RELEASE_MANAGER = person('release-manager', 'Release manager', 9 * MINUTE_S);

/** `perDay` is for an ordinary weekday. `fails`, `asks` and `rejects` are shares of 1. */
const AGENTS = [
  {
    agent_name: 'support-agent',
    tenant: 'web-shop',
    owner_id: 'help-desk',
    perDay: 4,
    tokens: 4_000,
    fails: 0.05,
    tool: 'find_order',
    error: 'The order service did not answer.',
    approval: {
      asks: 0.6,
      rejects: 0.15,
      by: [SUPPORT_LEAD, DUTY_MANAGER],
      tool: 'refund_order',
      params: (serial, size) => ({ order_id: `A-${serial}`, amount_cents: 100 * size }),
      refusals: ['It was refunded already.', 'It is past the return window.'],
    },
  },
  {
    agent_name: 'billing-agent',
    tenant: 'web-shop',
    owner_id: 'billing-clerk',
    perDay: 2,
    tokens: 9_000,
    fails: 0.07,
    tool: 'list_invoices',
    error: 'The ledger is locked for the daily close.',
    approval: {
      asks: 0.8,
      rejects: 0.2,
      by: [CONTROLLER, SUPPORT_LEAD],
      tool: 'issue_credit',
      params: (serial, size) => ({ invoice: `INV-${serial}`, amount_usd: 100 + 2 * size }),
      edit: (params) => ({ ...params, amount_usd: 100 }),
      refusals: ['The seats were in use.', 'The contract allows no credit.'],
    },
  },
  {
    agent_name: 'payments-agent',
    tenant: 'web-shop',
    owner_id: 'billing-clerk',
    perDay: 1,
    tokens: 14_000,
    fails: 0.03,
    tool: 'match_delivery',
    error: 'The invoice has no delivery note.',
    approval: {
      asks: 1,
      rejects: 0.1,
      by: [CONTROLLER, TREASURER],
      needsAll: true,
      tool: 'pay_supplier',
      params: (serial, size) => ({ invoice: `SUP-${serial}`, amount_usd: 10_000 + 150 * size }),
      refusals: ['The bank details changed last week.'],
    },
  },
  {
    agent_name: 'release-agent',
    tenant: 'platform',
    owner_id: 'release-manager',
    perDay: 1.5,
    tokens: 32_000,
    fails: 0.15,
    tool: 'run_tests',
    error: 'Three smoke tests failed.',
    approval: {
      asks: 1,
      rejects: 0.2,
      expires: 0.25,
      by: [ON_CALL, RELEASE_MANAGER],
      tool: 'promote_build',
      params: (serial) => ({ service: 'checkout', version: `1.${serial}.0` }),
      refusals: ['An incident is open.', 'The canary is slow.'],
    },
  },
  {
    agent_name: 'catalog-agent',
    tenant: 'web-shop',
    owner_id: 'merchandiser',
    perDay: 2.5,
    tokens: 18_000,
    fails: 0.08,
    /** Its supplier was down, which gives the failure rate something to show. */
    badDaysAgo: [9, 10, 11],
    tool: 'fetch_prices',
    error: 'The supplier did not answer.',
  },
  {
    agent_name: 'booking-agent',
    tenant: 'travel-desk',
    owner_id: 'office-manager',
    perDay: 1,
    tokens: 6_000,
    fails: 0.06,
    tool: 'search_trains',
    error: 'The timetable could not be read.',
  },
];

/** The runs, each of which has ended by `now`. Days and working hours are those of this computer's time zone. */
export function planHistory(now) {
  const random = seeded(2027);
  const runs = [];
  for (let daysAgo = DAYS; daysAgo >= 0; daysAgo--) {
    const midnight = new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo);
    const load = WEEKDAY_LOAD[midnight.getDay()] * (1.2 - (0.4 * daysAgo) / DAYS);
    for (const agent of AGENTS) {
      for (let left = Math.floor(agent.perDay * load + random()); left > 0; left--) {
        const startedAt = midnight.getTime() + (7 + 6 * (random() + random())) * HOUR_S * 1000;
        const fails = agent.badDaysAgo?.includes(daysAgo) ? 0.8 : agent.fails;
        runs.push(planRun({ ...agent, fails }, 100 + runs.length, Math.round(startedAt), random));
      }
    }
  }
  return runs.filter(({ steps }) => steps.at(-1).at < now.getTime());
}

/** A step is one call of the store, and `at` is when it is to have happened. */
function planRun({ agent_name, tenant, owner_id, tokens, fails, tool, error, approval }, serial, at, random) {
  const steps = [];
  const plan = { tenant, worker: { subject: `${agent_name}-worker` }, steps };
  const pick = (items) => items[Math.floor(random() * items.length)];
  /** Mostly near the typical value, and now and then several times it. */
  const around = (typical) => Math.ceil(typical * Math.exp(2 * (random() + random() + random() - 1.5)));
  function then(afterS, action, request, more) {
    at += afterS * 1000;
    steps.push({ at, action, request, ...more });
    return plan;
  }
  function work(tool_name, success, text) {
    const [input_tokens, output_tokens] = [around(tokens), around(tokens / 12)];
    const cost_usd = (input_tokens * 3 + output_tokens * 15) / 1e6;
    const events = [
      ['tool.started', { tool_name, target: 'server' }, tool_name],
      ['tool.completed', { tool_name, target: 'server', success, duration_ms: around(900) }, tool_name],
      ['message.completed', { message_id: `m${steps.length}`, text }],
      ['llm.completed', { input_tokens, output_tokens, cost_usd, duration_ms: around(3_000) }],
    ];
    then(around(15), 'append', {
      events: events.map(([event_type, data, correlation_id]) => ({ event_type, data, correlation_id })),
    });
  }

  const tools = approval ? [tool, approval.tool] : [tool];
  const labels = { channel: pick(['email', 'chat', 'schedule']) };
  const start = { agent_name, owner_id, tools, labels };
  if (random() < 0.015) {
    then(0, 'start', { ...start, queued: true, start_by_s: 1 });
    return then(10 * MINUTE_S, 'lapse');
  }
  then(0, 'start', start);
  if (random() < fails) {
    work(tool, false, 'I could not get what I need, so I changed nothing.');
    return then(1, 'finish', { status: 'error', error });
  }
  const asks = approval && random() < approval.asks;
  work(
    tool,
    true,
    asks ? 'I have what I need. The next step needs approval.' : 'Done. Nothing needed approval.',
  );
  if (asks) {
    const params = approval.params(serial, around(40));
    const ask = {
      kind: 'approval',
      tool_calls: [{ id: approval.tool, name: approval.tool, params, editable: 'edit' in approval }],
      ...(approval.needsAll && { approvers: ['group:finance'], required_approvals: approval.by.length }),
    };
    if (random() < (approval.expires ?? 0)) {
      then(1, 'pause', { ...ask, expires_in_s: 1 });
      then(HOUR_S, 'lapse');
      then(1, 'claim', {});
      return then(1, 'finish', { status: 'success' });
    }
    then(1, 'pause', ask);
    if (random() < 0.05) return then(around(HOUR_S), 'cancel', {}, { actor: pick(approval.by).actor });
    const approved = random() >= approval.rejects;
    const reason = approved ? undefined : pick(approval.refusals);
    const edited = approved && random() < 0.25 ? approval.edit?.(params) : undefined;
    const decisions = [{ call_id: approval.tool, approved, reason, params: edited }];
    const people = approval.needsAll && approved ? approval.by : [pick(approval.by)];
    for (const { actor, answerS } of people)
      then(random() < 0.03 ? around(DAY_S / 2) : around(answerS), 'decide', { decisions }, { actor });
    then(1, 'claim', {});
    if (approved) work(approval.tool, true, 'Done, as approved.');
  } else if (random() < 0.05) {
    return then(around(20), 'cancel', { force: true }, { actor: DUTY_MANAGER.actor });
  }
  return then(1, 'finish', { status: 'success' });
}

/** Numbers from 0 to 1, the same for the same seed. */
function seeded(seed) {
  return () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
}
