/** What narrows the inbox, as its address spells it. */
import { PAUSE_KINDS, type InboxItem, type PauseKind } from 'runfeed/client';
import { readList } from './filters.js';
import { labelsOf, shownLabel } from './labels.js';
import { summary } from './words.js';

interface Field {
  title: string;
  valuesOf: (item: InboxItem) => string[];
}

/** Those that are matched exactly. They have the API's names, so that any screen can link here. */
const FIELDS = {
  agent_name: { title: 'Agent', valuesOf: ({ run }) => [run.agent_name] },
  tool: { title: 'Tool', valuesOf: ({ pause }) => pause.pending_tool_calls.map((call) => call.name) },
  label: { title: 'Label', valuesOf: ({ run }) => labelsOf(run) },
  owner_id: { title: 'Owner', valuesOf: ({ run }) => [run.owner_id] },
} satisfies Record<string, Field>;

const FIELD_NAMES = Object.keys(FIELDS) as (keyof typeof FIELDS)[];
const MAX_SUGGESTIONS = 4;

export interface ExactFilter {
  name: keyof typeof FIELDS;
  value: string;
}

/** A pause must pass all of them. */
export interface InboxFilters {
  search: string;
  kind: PauseKind | undefined;
  answerableOnly: boolean;
  exact: ExactFilter[];
}

export function readInboxFilters(query: URLSearchParams): InboxFilters {
  return {
    search: query.get('q') ?? '',
    kind: PAUSE_KINDS.find((kind) => kind === query.get('kind')),
    answerableOnly: query.get('can_answer') === 'true',
    exact: FIELD_NAMES.flatMap((name) => readList(query, name).map((value) => ({ name, value }))),
  };
}

export function inboxQuery({ search, kind, answerableOnly, exact }: InboxFilters): URLSearchParams {
  const query = new URLSearchParams(exact.map(({ name, value }) => [name, value]));
  if (kind) query.set('kind', kind);
  if (answerableOnly) query.set('can_answer', 'true');
  if (search) query.set('q', search);
  return query;
}

export function describeFilter({ name, value }: ExactFilter): { title: string; text: string } {
  return { title: FIELDS[name].title, text: name === 'label' ? shownLabel(value) : value };
}

export function matcherOf(filters: InboxFilters): (item: InboxItem) => boolean {
  const { search, kind, answerableOnly, exact } = filters;
  const words = wordsOf(search);
  return (item) =>
    (!kind || item.pause.kind === kind) &&
    (!answerableOnly || item.can_answer) &&
    exact.every(({ name, value }) => FIELDS[name].valuesOf(item).includes(value)) &&
    (words.length === 0 || hasAll(words, searchText(item)));
}

/** The exact filters that the search may mean, closest first, each with the number of pauses that it leaves. */
export function suggestFilters(
  rows: InboxItem[],
  filters: InboxFilters,
): (ExactFilter & { pauses: number })[] {
  const words = wordsOf(filters.search);
  if (words.length === 0) return [];
  const found = FIELD_NAMES.flatMap((name) => {
    const counts = new Map<string, number>();
    for (const row of rows)
      for (const value of new Set(FIELDS[name].valuesOf(row)))
        counts.set(value, (counts.get(value) ?? 0) + 1);
    for (const chosen of filters.exact) if (chosen.name === name) counts.delete(chosen.value);
    return [...counts]
      .filter(([value]) => hasAll(words, value))
      .map(([value, pauses]) => ({ name, value, pauses }));
  });
  return found.sort((a, b) => a.value.length - b.value.length).slice(0, MAX_SUGGESTIONS);
}

/** A label is shown as `name: value`, and is one word however it is spaced. */
const fold = (text: string) => text.toLowerCase().replace(/\s+/g, ' ').replace(/ ?: ?/g, ':');

const wordsOf = (search: string) => fold(search).split(' ').filter(Boolean);

function hasAll(words: string[], text: string): boolean {
  const folded = fold(text);
  return words.every((word) => folded.includes(word));
}

function searchText(item: InboxItem): string {
  const { run, pause } = item;
  const values = FIELD_NAMES.flatMap((name) => FIELDS[name].valuesOf(item));
  return [...values, run.tenant_id, run.run_id, summary(pause)].join(' ');
}
