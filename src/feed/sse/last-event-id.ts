import type { Request } from 'express';
import { LIMITS } from '../../domain/limits.js';
import { checkedHeader, type Header } from '../../http/headers.js';
import { refusal } from '../../validation/check.js';
import { ACTIVITY_CURSOR, checkedCursor } from '../activity-cursor.js';

const LAST_EVENT_ID = {
  name: 'Last-Event-ID',
  description: 'Resume after the event with this id.',
  errors: [],
};

export const LAST_RUN_EVENT: Header = {
  ...LAST_EVENT_ID,
  schema: { type: 'integer', minimum: 0, maximum: LIMITS.sequenceIndex },
  check(text, name) {
    if (/^\d{1,10}$/.test(text) && Number(text) <= LIMITS.sequenceIndex) return Number(text);
    throw refusal(name, `a whole number from 0 to ${LIMITS.sequenceIndex}`);
  },
};

export const LAST_ACTIVITY: Header = {
  ...LAST_EVENT_ID,
  schema: { type: 'string', pattern: ACTIVITY_CURSOR.source },
  check: checkedCursor,
};

/** The request's `Last-Event-ID` as a sequence index. Throws `InvalidArgumentError` for anything else. */
export function lastEventId(request: Request): number | undefined {
  return checkedHeader(request, LAST_RUN_EVENT) as number | undefined;
}
