import { Column } from 'typeorm';

/** Milliseconds, as in JavaScript, so that a time survives being a cursor. */
export const TimeColumn = (options?: { nullable: true }) =>
  Column({ type: 'timestamptz', precision: 3, ...options });
