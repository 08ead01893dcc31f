import pg from 'pg';
import { OwnClient } from '../../src/database/connect.js';

const [TIME, TEXT_ARRAY] = [pg.types.builtins.TIMESTAMPTZ, 1009];
const [fast, standard] = [new OwnClient(), new pg.Client()];

test.each([
  [TIME, '2027-01-04 17:35:22+00'],
  [TIME, '2027-01-04 17:35:22.5+00'],
  [TIME, '2027-01-04 00:00:00.05-08'],
  [TIME, '2027-01-04 17:35:22.007+05:45'],
  [TIME, '2027-12-31 23:59:59.999999-03:30'],
  [TIME, '2027-01-04 17:35:22.000999+14'],
  [TIME, '1883-01-04 17:35:22-04:56:02'],
  [TIME, '0027-01-04 17:35:22+00'],
  [TIME, '2027-01-04 17:35:22+00 BC'],
  [TIME, '12027-01-04 17:35:22+00'],
  [TIME, 'infinity'],
  [TEXT_ARRAY, '{}'],
  [TEXT_ARRAY, '{"{}",NULL,user:maya}'],
])('a value of type %i is parsed as pg would: %s', (type, text) => {
  expect(fast.getTypeParser(type)(text)).toEqual(standard.getTypeParser(type)(text));
});

test("an application's own clients keep their parsers", () => {
  for (const type of [TIME, TEXT_ARRAY]) {
    expect(standard.getTypeParser(type)).not.toBe(fast.getTypeParser(type));
  }
});
