import type { Rule, Schema } from '../domain/arguments/rules.js';
import type { Shape } from '../domain/arguments/shape.js';
import type { ErrorCode, Scope } from '../domain/wire.js';

export const OPERATION = Symbol('OPERATION');

/** All that there is to say about a route. The guards enforce it, and the OpenAPI document is made from it. */
export interface OperationSpec {
  summary: string;
  description?: string;
  /** `signed-in` is any valid credential. */
  needs: Scope | 'signed-in' | 'open';
  query?: Shape;
  body?: Shape;
  /** Bodies for Swagger UI, by name. */
  examples?: Record<string, object>;
  /** Takes an `Idempotency-Key`. */
  idempotent?: true;
  /** Takes a `Runfeed-Claim`. */
  fenced?: true;
  /** Takes a `Last-Event-ID` of this form. */
  lastEventId?: Rule;
  /** By status: the meaning, and the schema of any body. */
  answers: Partial<Record<200 | 201 | 204, [description: string, schema?: Schema, mediaType?: string]>>;
  /** Besides those that follow from the above. */
  errors?: ErrorCode[];
}
