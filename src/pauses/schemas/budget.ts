import { InvalidArgumentError } from '../../domain/errors.js';
import { LIMITS } from '../../domain/limits.js';

const CHARS_PER_STEP = 32;

/** Counts the work of a check. Past the limit the answer is refused, as padding it must not get it past the schema. */
export class Budget {
  private steps = 0;
  private depth = 0;

  constructor(private readonly argument: string) {}

  spend(steps: number): void {
    if ((this.steps += steps) > LIMITS.schemaSteps) this.refuse(`takes over ${LIMITS.schemaSteps} steps`);
  }

  spendOn(text: string): void {
    this.spend(1 + text.length / CHARS_PER_STEP);
  }

  descend<Result>(work: () => Result): Result {
    this.spend(1);
    if (++this.depth > LIMITS.schemaDepth) this.refuse(`leads over ${LIMITS.schemaDepth} subschemas deep`);
    const result = work();
    this.depth--;
    return result;
  }

  private refuse(cause: string): never {
    throw new InvalidArgumentError(
      `Checking ${this.argument} against the schema ${cause}. Send less, or ask for a simpler schema.`,
    );
  }
}
