/** A reason that Runfeed cannot start, in one line that tells the operator what to change. */
export class StartError extends Error {
  override readonly name = 'StartError';
}
