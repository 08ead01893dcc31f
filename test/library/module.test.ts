import * as runfeed from 'runfeed';
import { ERROR_STATUS } from '../../src/wire.js';
import { createDatabase } from '../support/database.js';
import { moduleOf, startHost } from './host.js';

const { RunfeedModule } = runfeed;

describe('the module', () => {
  test.each([
    [{ maxFollowers: 0 }, 'maxFollowers must be'],
    [{ maxFolowers: 5 }, 'maxFolowers is not known'],
    [{ viewRules: { 'run.started': { input: 'text' } } }, 'viewRules'],
    [{ authenticator: { authenticate: () => undefined } }, 'authenticator must be a function'],
    [{ approvalAuthority: null }, 'approvalAuthority must be a function'],
  ])('does not start with %j', async (options, message) => {
    await expect(startHost({}, moduleOf({ imports: [RunfeedModule.forRoot(options)] }))).rejects.toThrow(
      message,
    );
  });

  test('does not start when a factory gives routes', async () => {
    const runfeed = RunfeedModule.forRootAsync({ useFactory: () => ({ routes: true }) });
    await expect(startHost({}, moduleOf({ imports: [runfeed] }))).rejects.toThrow('beside useFactory');
  });

  test('does not start when it is configured twice, as both would get the first configuration', async () => {
    const database = await createDatabase();
    const twice = [{}, { maxFollowers: 1 }].map((more) =>
      RunfeedModule.forRoot({ ...database.settings, ...more }),
    );
    await expect(startHost({}, moduleOf({ imports: twice }))).rejects.toThrow('forRoot once');
    await database.drop();
  });

  test('has one typed error for each code', () => {
    const errors = Object.values(runfeed)
      .filter((value) => value.prototype instanceof runfeed.RunfeedError)
      .map((Type) => new Type());
    expect(errors.map(({ code, status }) => [code, status]).sort()).toEqual(
      Object.entries(ERROR_STATUS).sort(),
    );
    for (const error of errors) expect(runfeed[error.name]).toBe(error.constructor);
  });
});
