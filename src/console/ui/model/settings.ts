/** The forms of the Settings screen, as typed and as sent. Runfeed checks them, and its reason is shown. */
import type { Delivery, KeyRequest, Me, Scope, WebhookFormat, WebhookRequest } from 'runfeed/client';
import type { Term } from './words.js';

export const SCOPE_USES: Record<Scope, string> = {
  'runs:read': 'Read runs, pauses and feeds',
  'runs:write': "Do a worker's work; share and label runs",
  'runs:start': 'Start queued runs, and read their results',
  'runs:respond': 'Answer questions, resume and cancel',
  'runs:approve': 'Approve and reject',
  'runs:payloads': 'Read events as stored',
  'runs:audit': "Read past approvals' arguments and reasons",
  'runs:erase': 'Erase runs',
  'runs:all': 'Reach every run of its tenant',
  'keys:issue': 'Issue and revoke keys',
  'webhooks:manage': 'Manage webhooks',
};

export const LIFECYCLE_EVENTS = {
  'run.started': 'A run starts',
  'run.paused': 'It waits for a person',
  'run.approval_recorded': 'One of several people answers',
  'run.escalated': 'More approvers join',
  'run.reassigned': 'Its approvers are replaced',
  'run.resumed': 'Its pause ends',
  'run.claimed': 'A worker takes it',
  'run.released': 'A worker gives it back',
  'run.requeued': 'Its worker is lost',
  'run.cancel_requested': 'Someone asks it to stop',
  'run.completed': 'It succeeds',
  'run.error': 'It fails',
  'run.cancelled': 'It is cancelled',
};

export const FORMATS: Record<WebhookFormat, string> = { standard: 'Signed JSON', slack: 'Slack message' };

export const DELIVERY: Record<Delivery['outcome'], Term> = {
  delivered: { label: 'Delivered', tone: 'good' },
  retrying: { label: 'Not delivered', tone: 'warn' },
  failed: { label: 'Given up', tone: 'bad' },
};

/** By their length in seconds. */
export const PERIODS = { 3_600: '1 hour', 86_400: '1 day', 604_800: '7 days', 2_592_000: '30 days' };
export const LONG_PERIODS = { 7_776_000: '90 days', 31_536_000: '1 year' };

export const TENANT_CHOICES = { named: 'One tenant', none: 'Runs with no tenant', all: 'All tenants' };

/** Only the root key passes on `keys:issue`. */
export function grantableScopes({ scopes, key_id, all_tenants }: Me): Scope[] {
  const mayBeRoot = key_id === null && all_tenants;
  return scopes.filter((scope) => scope !== 'keys:issue' || mayBeRoot);
}

export interface KeyDraft {
  subject: string;
  name: string;
  scopes: Scope[];
  /** One on each line, since a directory's names can hold commas. */
  groups: string;
  tenants: keyof typeof TENANT_CHOICES;
  tenant: string;
  expiresInS: string;
  runId: string;
}

export function newKeyDraft(me: Me): KeyDraft {
  // Without runs:all, a key can stand only for its issuer.
  const subject = me.scopes.includes('runs:all') ? '' : me.subject;
  return {
    subject,
    name: '',
    scopes: ['runs:read'],
    groups: '',
    tenants: 'named',
    tenant: '',
    expiresInS: '',
    runId: '',
  };
}

export function keyRequest(draft: KeyDraft, me: Me): KeyRequest {
  const tenants = {
    named: { tenant_id: draft.tenant.trim() },
    none: { tenant_id: null },
    all: { all_tenants: true },
  } as const;
  return {
    subject: draft.subject.trim(),
    name: draft.name.trim() || undefined,
    scopes: draft.scopes,
    groups: draft.groups
      .split('\n')
      .map((group) => group.trim())
      .filter(Boolean),
    ...(me.all_tenants && tenants[draft.tenants]),
    expires_in_s: draft.expiresInS ? Number(draft.expiresInS) : undefined,
    run_id: draft.runId.trim() || undefined,
  };
}

export interface WebhookDraft {
  url: string;
  format: WebhookFormat;
  agentName: string;
  /** None stands for all. */
  eventTypes: string[];
}

export const NEW_WEBHOOK: WebhookDraft = { url: '', format: 'standard', agentName: '', eventTypes: [] };

export function webhookRequest({ url, format, agentName, eventTypes }: WebhookDraft): WebhookRequest {
  return {
    url: url.trim(),
    format,
    agent_name: agentName.trim() || undefined,
    event_types: eventTypes.length > 0 ? eventTypes : undefined,
  };
}
