import type { Request } from 'express';

/** The query string's pairs, whatever query parser the application has set. */
export function queryOf({ url }: Request): [string, string][] {
  const start = url.indexOf('?');
  return start < 0 ? [] : [...new URLSearchParams(url.slice(start))];
}
