/** When two subjects are one person. */

/** The function `subject_key` in the database has the same rule. The dot keeps out ids such as Auth0's `aBc@clients`. */
const EMAIL_ADDRESS = /^[^@ ]+@[^@ ]+\.[^@ ]+$/;

/** As SQL's `lower` in the "C" collation, where `toLowerCase` would also change letters outside ASCII. */
export function asciiLowerCase(text: string): string {
  return text.replace(/[A-Z]+/g, (upper) => upper.toLowerCase());
}

/** The spelling by which a subject is compared: an e-mail address in lower case, and any other as it is. */
export function subjectKey(subject: string): string {
  return EMAIL_ADDRESS.test(subject) ? asciiLowerCase(subject) : subject;
}

export function isSameSubject(one: string, other: string): boolean {
  return subjectKey(one) === subjectKey(other);
}

/** The same for a `user:` or `group:` entry. */
export function entryKey(entry: string): string {
  return entry.startsWith('user:') ? `user:${subjectKey(entry.slice('user:'.length))}` : entry;
}

export function shareAnEntry(some: readonly string[], others: readonly string[]): boolean {
  const keys = new Set(some.map(entryKey));
  return others.some((entry) => keys.has(entryKey(entry)));
}
