/**
 * An approver edits a call's `params`, which may hold placeholders, and the worker runs its `execution_params`. Wherever
 * the two differ the value is locked: an edit leaves it as it was shown, and the worker gets the real one.
 */
import { isJsonObject, stringifyJson, type Json } from '../../domain/json.js';
import { LIMITS } from '../../domain/limits.js';
import type { Arguments, ToolCall } from '../../wire.js';
import { fieldRefusal, partOf, pathTo } from './fields.js';

type Value = Json | undefined;
type Call = Pick<ToolCall, 'params' | 'execution_params'>;

/** A value that is locked whole, or an object or a list with locks on some of its parts. */
export type Lock = 'whole' | Map<string, Lock>;

/** A placeholder within a longer text: `<NAME_1>`, `[CARD]` or `{{name}}`. */
const BRACKETED = /<[^<>\s]+>|\[[^[\]\s]+\]|\{[^{}\s]+\}/g;
const WORD_CHAR = /[\p{L}\p{N}_]/u;

const keysOf = (value: Value) => (Array.isArray(value) || isJsonObject(value) ? Object.keys(value) : []);

function areAlike(one: Value, other: Value): boolean {
  return (Array.isArray(one) && Array.isArray(other)) || (isJsonObject(one) && isJsonObject(other));
}

function lockBetween(shown: Value, real: Value): Lock | undefined {
  if (!areAlike(shown, real))
    return shown === real || stringifyJson(shown) === stringifyJson(real) ? undefined : 'whole';
  const parts = new Map<string, Lock>();
  for (const key of new Set([...keysOf(shown), ...keysOf(real)])) {
    const lock = lockBetween(partOf(shown, key), partOf(real, key));
    if (lock) parts.set(key, lock);
  }
  return parts.size > 0 ? parts : undefined;
}

const isSame = (one: Value, other: Value) => lockBetween(one, other) === undefined;

export function lockOf({ params, execution_params }: Call): Lock | undefined {
  return params !== null && execution_params !== undefined
    ? lockBetween(params, execution_params)
    : undefined;
}

/** Visits each locked value that a reader is shown. */
function visitLocked(call: Call, visit: (path: () => string, shown: Json, real: Value) => void): void {
  function descend(lock: Lock | undefined, shown: Value, real: Value, path: () => string): void {
    if (lock === undefined || shown === undefined) return;
    if (lock === 'whole') visit(path, shown, real);
    else
      for (const [key, part] of lock)
        descend(part, partOf(shown, key), partOf(real, key), () => pathTo(path(), shown, key));
  }
  descend(lockOf(call), call.params, call.execution_params, () => '');
}

/** The first `limit` locked paths of `params`, such as `to` or `items[0].sku`. */
export function lockedFields(call: Call, limit: number): string[] {
  const paths: string[] = [];
  visitLocked(call, (path) => paths.length < limit && paths.push(path()));
  return paths;
}

/** The arguments to run: the edit, with the real value wherever it leaves a locked one as it was shown. */
export function withRealValues(call: Call, edit: Arguments): Arguments {
  function merge(lock: Lock | undefined, shown: Value, real: Value, edited: Value): Value {
    if (lock === 'whole') return isSame(shown, edited) ? real : edited;
    if (lock === undefined || !keepsShape(shown, edited)) return edited;
    const entries = [...new Set([...keysOf(edited), ...lock.keys()])]
      .map(
        (key) =>
          [key, merge(lock.get(key), partOf(shown, key), partOf(real, key), partOf(edited, key))] as const,
      )
      .filter(([, value]) => value !== undefined);
    return Array.isArray(edited) ? entries.map(([, value]) => value as Json) : Object.fromEntries(entries);
  }
  return merge(lockOf(call), call.params, call.execution_params, edit) as Arguments;
}

function keepsShape(shown: Value, edited: Value): boolean {
  return areAlike(shown, edited) && (!Array.isArray(shown) || shown.length === (edited as Json[]).length);
}

export interface Edit {
  call: Call;
  params: Arguments;
  /** Where the edit stands in the request. */
  argument: string;
}

/** Refuses an edit that changes or drops a locked value, or that copies a placeholder of any of the pause's calls. */
export function assertLocksKept(calls: Call[], edits: Edit[]): void {
  const placeholders = edits.length > 0 ? placeholdersOf(calls) : [];
  let searched = 0;
  for (const { call, params, argument } of edits) {
    const refuse = (path: string, fault: string) => fieldRefusal(argument, path, fault);
    const broken = firstBrokenLock(lockOf(call), call.params, params, '');
    if (broken !== undefined)
      throw refuse(broken, 'is or holds a locked value. Leave that as it was shown, or reject the call');

    visitNewText(call.params, params, '', (path, text, before) => {
      if ((searched += text.length * placeholders.length) > LIMITS.placeholderSearchChars)
        throw refuse(path, 'changes too much text to be checked for placeholders. Make a smaller edit');
      if (placeholders.some((placeholder) => mentions(text, placeholder) && !mentions(before, placeholder)))
        throw refuse(path, 'copies a locked value, and would not get the real one. Take the copy out');
    });
  }
}

function firstBrokenLock(
  lock: Lock | undefined,
  shown: Value,
  edited: Value,
  path: string,
): string | undefined {
  if (lock === undefined || isSame(shown, edited)) return undefined;
  if (lock === 'whole' || !keepsShape(shown, edited)) return path;
  for (const [key, part] of lock) {
    const broken = firstBrokenLock(part, partOf(shown, key), partOf(edited, key), pathTo(path, shown, key));
    if (broken !== undefined) return broken;
  }
  return undefined;
}

/** The locked texts, and the bracketed words in them that stand for something else. */
function placeholdersOf(calls: Call[]): string[] {
  const found = new Set<string>();
  for (const call of calls) {
    visitLocked(call, (_, shown, real) => {
      const literal = new Set(typeof real === 'string' ? real.match(BRACKETED) : []);
      for (const text of textsIn(shown)) {
        if (text.trim()) found.add(text);
        for (const word of text.match(BRACKETED) ?? []) if (!literal.has(word)) found.add(word);
      }
    });
  }
  return [...found];
}

function textsIn(value: Value): string[] {
  return typeof value === 'string' ? [value] : keysOf(value).flatMap((key) => textsIn(partOf(value, key)));
}

/** Visits each string and each key that the edit brings, with the string that stood there before. */
function visitNewText(
  shown: Value,
  edited: Value,
  path: string,
  visit: (path: string, text: string, before: string) => void,
): void {
  if (typeof edited === 'string' && edited !== shown)
    visit(path, edited, typeof shown === 'string' ? shown : '');
  for (const key of keysOf(edited)) {
    const [before, partPath] = [partOf(shown, key), pathTo(path, edited, key)];
    if (before === undefined && !Array.isArray(edited)) visit(partPath, key, '');
    visitNewText(before, partOf(edited, key), partPath, visit);
  }
}

/** Whether the text holds the placeholder, other than as part of a longer word. */
function mentions(text: string, placeholder: string): boolean {
  const splitsWord = (at: number) => WORD_CHAR.test(text.charAt(at - 1)) && WORD_CHAR.test(text.charAt(at));
  for (let at = text.indexOf(placeholder); at >= 0; at = text.indexOf(placeholder, at + placeholder.length))
    if (!splitsWord(at) && !splitsWord(at + placeholder.length)) return true;
  return false;
}
