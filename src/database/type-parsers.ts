import type pg from 'pg';
import { builtins, getTypeParser } from 'pg-types';

const TEXT_ARRAY = 1009;
/** As PostgreSQL writes a time of this era, in a zone that is whole minutes from UTC. */
const USUAL_TIME = /^[1-9]\d{3}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?[+-]\d\d(?::\d\d)?$/;

type Parser = (text: string) => unknown;
const [parseTime, parseArray] = [getTypeParser(builtins.TIMESTAMPTZ), getTypeParser(TEXT_ARRAY)];

/** For the two kinds of value that are slow to parse, and that every row of a list has. */
const SHORT_CUTS: Record<number, Parser> = {
  [builtins.TIMESTAMPTZ]: (text) => (USUAL_TIME.test(text) ? new Date(text) : parseTime(text)),
  [TEXT_ARRAY]: (text) => (text === '{}' ? [] : parseArray(text)),
};

/** From a copy of `pg-types` other than `pg.types`, which an application may have changed. */
export const OWN_PARSERS: pg.CustomTypesConfig = {
  getTypeParser: (type: number) => SHORT_CUTS[type] ?? getTypeParser(type),
};
