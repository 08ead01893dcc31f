/** The one projection of an event, for history, live feeds and the library. */
import { hash } from 'node:crypto';
import { JsonText, parseOwnJson, stringifyJson, type JsonObject } from '../../domain/json.js';
import { PLAIN_ID } from '../../domain/values.js';
import type { Audience } from '../../pauses/rules/audience.js';
import { pendingPause } from '../../pauses/rules/pause-views.js';
import type { StoredPause } from '../../pauses/rules/stored-pause.js';
import type { EventView } from '../../wire.js';
import { Allowlist, type DeclaredTools } from './allowlist.js';
import type { LoggedEvent } from './stored-events.js';
import { checkedViewRules, type ViewRules } from './view-rules.js';

/** What a view depends on besides its event. */
export interface ViewContext {
  allowlist: Allowlist;
  tools: DeclaredTools;
  activePause: StoredPause | undefined;
}

function shownData(
  event: LoggedEvent,
  audience: Audience,
  { allowlist, tools, activePause }: ViewContext,
): string {
  if (audience === 'payloads') return event.json;
  if (event.sequence_index === activePause?.sequence_index)
    return stringifyJson(pendingPause(activePause, audience));
  return allowlist.apply(event.event_type, event.json, tools);
}

/** An id of any other shape may be anything that a model wrote. Its stand-in still ties a call's events together. */
function shownId(id: string | null, audience: Audience): string | null {
  if (id === null || audience === 'payloads' || PLAIN_ID.test(id)) return id;
  return `id:${hash('sha256', JSON.stringify(id)).slice(0, 32)}`;
}

/** A view as one line of JSON. Types and times hold nothing that needs escaping. */
export function encodeView(event: LoggedEvent, audience: Audience, context: ViewContext): string {
  const correlation =
    event.correlation_id === null ? 'null' : JSON.stringify(shownId(event.correlation_id, audience));
  return `{"sequence_index":${event.sequence_index},"event_type":"${event.event_type}","created_at":"${event.created_at}","correlation_id":${correlation},"data":${shownData(event, audience, context)}}`;
}

export function toView(
  event: LoggedEvent,
  audience: Audience,
  context: ViewContext,
  asText = false,
): EventView {
  const view = withData(event, shownData(event, audience, context), asText);
  view.correlation_id = shownId(event.correlation_id, audience);
  return view;
}

export function withData(
  { sequence_index, event_type, created_at, correlation_id }: Omit<EventView, 'data'>,
  json: string,
  asText = false,
): EventView {
  const data = asText ? new JsonText(json) : parseOwnJson(json);
  return { sequence_index, event_type, created_at, correlation_id, data: data as JsonObject };
}

const DEFAULT_ALLOWLIST = new Allowlist();

/**
 * Redacts a stored event with the default rules, and `rules` if given. It needs no database, so it treats every
 * pause as past and every tool as undeclared.
 */
export function redactEvent(event: EventView, options?: { rules?: ViewRules }): EventView {
  const allowlist = options?.rules
    ? new Allowlist(checkedViewRules(options.rules, 'rules'))
    : DEFAULT_ALLOWLIST;
  return toView({ ...event, json: stringifyJson(event.data) }, 'reader', {
    allowlist,
    tools: new Set(),
    activePause: undefined,
  });
}
