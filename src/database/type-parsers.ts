/** Short cuts for the two kinds of value that `pg` is slow to parse, and that every row of a list has. */
import pg from 'pg';

const TEXT_ARRAY = 1009;
/** As PostgreSQL writes a time of this era, in a zone that is whole minutes from UTC. */
const USUAL_TIME = /^[1-9]\d{3}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?[+-]\d\d(?::\d\d)?$/;

type Parser = (text: string) => unknown;
const standardParser = pg.types.getTypeParser as (oid: number) => Parser;

/** On one client only, since an application may share the `pg` module. */
export function useFastParsers(client: Pick<pg.ClientBase, 'setTypeParser'>): void {
  const { TIMESTAMPTZ } = pg.types.builtins;
  const setParser = client.setTypeParser.bind(client) as (oid: number, parser: Parser) => void;
  const [parseTime, parseArray] = [standardParser(TIMESTAMPTZ), standardParser(TEXT_ARRAY)];
  setParser(TIMESTAMPTZ, (text) => (USUAL_TIME.test(text) ? new Date(text) : parseTime(text)));
  setParser(TEXT_ARRAY, (text) => (text === '{}' ? [] : parseArray(text)));
}
