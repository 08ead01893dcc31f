const MAX_KEPT = 256;
const spelled = new Map<number, string>();

/** `toISOString`, which takes a microsecond. Writing a run spells the same two or three times some twenty times over. */
export function isoTime(time: Date): string {
  if (spelled.size === MAX_KEPT) spelled.clear();
  return spelled.getOrInsertComputed(time.getTime(), () => time.toISOString());
}
