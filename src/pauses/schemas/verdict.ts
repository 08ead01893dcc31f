import type { Json } from '../../domain/json.js';
import type { Lock } from '../rules/edits.js';
import { partOf, pathTo } from '../rules/fields.js';
import type { Schema } from './read-schema.js';
import type { TypeName } from './values.js';

/**
 * A keyword that is not enforced, like a locked value, gives `unknown`. Were it to count as fitting, then `not`, `oneOf`
 * and `if` would turn it into a misfit of a value that has none.
 */
export type Verdict = 'fits' | 'unknown' | Misfit;

export interface Misfit {
  place: Place;
  /** Completes "The field ...". */
  fault: string;
  /** The types that were wanted, if the value has none of them. */
  types?: TypeName[];
  /** Whether a `const` or an `enum` refused it, which is how the branches of a union are told apart. */
  unlisted?: boolean;
}

export const isMisfit = (verdict: Verdict): verdict is Misfit => typeof verdict === 'object';

/** The verdict of checks that must all pass. It stops at the first misfit. */
export function every<Item>(items: Iterable<Item>, check: (item: Item) => Verdict): Verdict {
  let all: Verdict = 'fits';
  for (const item of items) {
    const verdict = check(item);
    if (isMisfit(verdict)) return verdict;
    if (verdict === 'unknown') all = verdict;
  }
  return all;
}

/** A part of the value that is being checked. */
export class Place {
  /** By the target of a `$ref`, so that references which fan out or loop are followed once. */
  verdicts?: Map<Schema, Verdict>;
  private parts?: Map<string, Place>;

  constructor(
    readonly value: Json | undefined,
    readonly lock?: Lock,
    readonly holder?: Place,
    private readonly key = '',
  ) {}

  get path(): string {
    return this.holder ? pathTo(this.holder.path, this.holder.value, this.key) : '';
  }

  /** The same `Place` each time, so that its verdicts are kept. */
  part(key: string): Place {
    this.parts ??= new Map();
    return this.parts.getOrInsertComputed(key, () => {
      const lock = this.lock === 'whole' ? this.lock : this.lock?.get(key);
      return new Place(partOf(this.value, key), lock, this, key);
    });
  }
}
