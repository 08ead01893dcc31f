import type { AuditedCall, AuditedPause, PendingPause } from 'runfeed/client';
import type { Parsed } from './drafts.js';

/** Such as `1 of 2`. Undefined for a pause that one person answers. */
export function tallyOf({ answers, required_approvals }: PendingPause | AuditedPause): string | undefined {
  return required_approvals > 1 ? `${answers.length} of ${required_approvals}` : undefined;
}

/** Whose doing the outcome is. Somebody who approved is not named for a rejection, nor for a cancel. */
export function deciders({ outcome, answered_by, answers, required_approvals }: AuditedPause): string[] {
  if (answered_by === null) return [];
  if (required_approvals === 1 || outcome === 'cancelled') return [answered_by];
  return answers
    .filter((answer) => outcome !== 'rejected' || answer.outcome !== 'approved')
    .map((answer) => answer.answered_by);
}

interface Answerer {
  answered_by: string | null;
  answered_by_name?: string | null;
}

/** Display names are not unique, and people may choose their own, so the subject stays beside one. */
export function nameOf({ answered_by, answered_by_name: name }: Answerer): string {
  return name && name !== answered_by ? `${name} (${answered_by})` : (answered_by ?? '');
}

/** The name of one of a pause's `deciders`. */
export function nameOfDecider(record: AuditedPause, subject: string): string {
  return nameOf(record.answers.find((answer) => answer.answered_by === subject) ?? record);
}

/** Where several people decide, who rejected this call. */
export function rejecterOf({ rejected_by, rejected_by_name }: AuditedCall): string | undefined {
  return rejected_by ? nameOf({ answered_by: rejected_by, answered_by_name: rejected_by_name }) : undefined;
}

/** One on each line. */
export function approversIn(text: string): Parsed<string[]> {
  const lines = text.split('\n').map((line) => line.trim());
  const wrong = lines.findIndex((line) => line !== '' && !/^(user|group):./.test(line));
  if (wrong >= 0) return { problem: `Line ${wrong + 1} must be user:<subject> or group:<name>.` };
  const value = [...new Set(lines.filter(Boolean))];
  return value.length > 0 ? { value } : { problem: 'Name at least one approver.' };
}
