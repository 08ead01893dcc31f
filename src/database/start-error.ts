/** A reason that Runfeed cannot start, in one line that tells the operator what to change. */
export class StartError extends Error {
  override readonly name = 'StartError';
}

/** The database has none of Runfeed's tables, and this start may not make them. */
export class NoSchemaError extends StartError {
  constructor(setting: 'DATABASE_URL' | 'RUNFEED_DATA_DIR') {
    super(
      `There are no Runfeed tables at ${setting}. Is that the right database? Run "runfeed migrate" to make them.`,
    );
  }
}
