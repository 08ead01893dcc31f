export type Cursor = number | string;

/** One event as a follower gets it. */
export interface Entry {
  id: Cursor;
  json: string;
  /** Its frame's name, if it is no event of a run. */
  name?: 'changed' | 'removed';
}

/** What a follower gets in one write. Followers at the same place share one. */
export class Batch {
  readonly type = 'batch';
  /** Its bytes on the wire, kept by whoever sends it first. */
  encoded: Buffer | undefined;

  constructor(
    readonly entries: Entry[],
    /** Where a follower stands after it. */
    readonly position: number,
    /** What it would resume from, if that has moved. */
    readonly cursor = entries.at(-1)?.id,
  ) {}
}
