/** From what a person has filled in to the answer that is sent. */
import { parseJson, stringifyJson } from 'runfeed/client';
import type { ApprovalRequest, Json, PendingToolCall, ToolResult } from 'runfeed/client';
import { messageOf } from './format.js';

/** Neither field is present where there is nothing to send. */
export interface Parsed<Value> {
  value?: Value;
  problem?: string;
}

export interface DecisionDraft {
  call: PendingToolCall;
  approved?: boolean;
  reason?: string;
  /** The text of the editor, while it is open. */
  edit?: string;
}

export interface ResultDraft {
  call: PendingToolCall;
  success: boolean;
  result: string;
  error: string;
}

function parse(text: string): Parsed<Json> {
  try {
    return { value: parseJson(text) };
  } catch (error) {
    return { problem: `The text ${messageOf(error)}.` };
  }
}

/** Whether the arguments stand for other values as a whole, which leaves nothing to edit. */
export function isLockedWhole({ locked_fields }: PendingToolCall): boolean {
  return locked_fields.includes('');
}

/** The edited arguments, where they differ from the call's own. */
export function editOf({ call, edit }: DecisionDraft): Parsed<NonNullable<Json>> {
  if (edit === undefined) return {};
  const { value, problem } = parse(edit);
  if (value === undefined || value === null)
    return { problem: problem ?? 'Arguments can be any JSON but null.' };
  return stringifyJson(value) === stringifyJson(call.params) ? {} : { value };
}

function isComplete(draft: DecisionDraft): draft is DecisionDraft & { approved: boolean } {
  return draft.approved ? !draft.call.args_hidden && !editOf(draft).problem : draft.approved === false;
}

/** Whether some calls are approved and others rejected. */
function isMixed(drafts: DecisionDraft[]): boolean {
  return drafts.some((draft) => draft.approved) && drafts.some((draft) => draft.approved === false);
}

/**
 * Undefined until every call has a decision that can be sent. `reason` stands for calls that have none of their own:
 * all of them, or in a mixed decision the rejected ones.
 */
export function approvalOf(
  drafts: DecisionDraft[],
  reason: string,
): Omit<ApprovalRequest, 'expected_pause_id'> | undefined {
  if (!drafts.every(isComplete)) return undefined;
  const mixed = isMixed(drafts);
  return {
    decisions: drafts.map((draft) => ({
      call_id: draft.call.id,
      approved: draft.approved,
      reason: [draft.reason?.trim(), mixed && draft.approved ? '' : reason.trim()].find(Boolean),
      params: draft.approved ? editOf(draft).value : undefined,
    })),
  };
}

/** A suggested answer takes the place of another suggestion, and goes on a line under anything that was typed. */
export function withSuggestion(text: string, chosen: string, options: string[]): string {
  const previous = suggestionIn(text, options) ?? '';
  const typed = text.slice(0, text.length - previous.length).trimEnd();
  return typed ? `${typed}\n${chosen}` : chosen;
}

export function suggestionIn(text: string, options: string[]): string | undefined {
  return options.find((option) => text === option) ?? options.find((option) => text.endsWith(`\n${option}`));
}

export function resultOf({ call, success, result, error }: ResultDraft): Parsed<ToolResult> {
  if (!success) return { value: { call_id: call.id, success, error: error.trim() || undefined } };
  // An empty field is not yet a result: the worker would take it for null.
  if (!result.trim()) return {};
  const { value, problem } = parse(result);
  return problem ? { problem } : { value: { call_id: call.id, success, result: value } };
}
