/** A message for a Slack incoming webhook. */
import type { PauseKind, PendingPause, WebhookEvent } from '../../wire.js';

const MAX_NAME_CHARS = 80;
const MAX_TOOLS = 5;

const WAITS_FOR: Record<PauseKind, string> = {
  approval: 'needs approval',
  input: 'has a question',
  client_tool: 'waits for a client tool',
  paused: 'is paused',
};

const HAPPENED: Partial<Record<string, string>> = {
  'run.started': 'has started',
  'run.paused': 'paused, and is no longer waiting',
  'run.approval_recorded': 'has had an answer',
  'run.escalated': 'was escalated to more approvers',
  'run.reassigned': 'has new approvers',
  'run.resumed': 'is no longer paused',
  'run.claimed': 'was taken by a worker',
  'run.released': 'was released by its worker',
  'run.requeued': 'lost its worker, and is queued again',
  'run.cancel_requested': 'was asked to cancel',
  'run.completed': 'has finished',
  'run.error': 'has failed',
  'run.cancelled': 'was cancelled',
};

/**
 * A name that a model or a worker chose. Slack links a bare address, and some clients a bare `@name`, so all but plain
 * words is left out, and what could join words into an address is replaced by a character that only looks like it.
 */
function inert(name: string): string {
  const plain = Array.from(name.replace(/[^\p{L}\p{M}\p{N}_./:-]+/gu, ' ').trim());
  const short = plain.slice(0, MAX_NAME_CHARS).join('') + (plain.length > MAX_NAME_CHARS ? '…' : '');
  return short.replaceAll('.', '·').replaceAll(':', '∶') || '?';
}

function toolsOf({ pending_tool_calls: calls }: PendingPause): string {
  const names = [...new Set(calls.map((call) => call.name))];
  const more = names.length > MAX_TOOLS ? ` and ${names.length - MAX_TOOLS} more` : '';
  return names.length === 0 ? '' : ` (${names.slice(0, MAX_TOOLS).map(inert).join(', ')}${more})`;
}

function tallyOf({ required_approvals: required, answers }: PendingPause): string {
  return required > 1 ? ` Answers so far: ${answers.length} of ${required}.` : '';
}

/** Slack shows the blocks, where names are plain text, and uses `text` for a notification. */
export function slackMessage({ type, data: { run, pause, console_url } }: WebhookEvent): object {
  const news = type === 'run.paused' && pause ? WAITS_FOR[pause.kind] : (HAPPENED[type] ?? 'has changed');
  const text = `A run of ${inert(run.agent_name)} ${news}${pause ? `${toolsOf(pause)}.${tallyOf(pause)}` : '.'}`;
  const footer = console_url
    ? `<${console_url.replaceAll('&', '&amp;')}|Open in Runfeed>`
    : `Run ${run.run_id}`;
  return {
    text: `${text} ${footer}`,
    mrkdwn: false,
    unfurl_links: false,
    blocks: [
      { type: 'section', text: { type: 'plain_text', text, emoji: false } },
      { type: 'context', elements: [{ type: 'mrkdwn', text: footer, verbatim: true }] },
    ],
  };
}
