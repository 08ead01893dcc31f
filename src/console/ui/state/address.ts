import { computed, signal } from '@preact/signals';
import { parseRoute } from '../model/route.js';

/** The state of a history entry that somebody has visited while signed in. */
interface Visit {
  person: string;
  hash: string;
}

const currentVisit = () => history.state as Visit | null;

/**
 * One person's place in the console. An address holds filters and ids, and the tab's history outlives a session, so
 * each entry is marked with its person and opens for nobody else. A link that was just followed has no mark.
 */
export class Address {
  private readonly hash = signal('');
  readonly route = computed(() => parseRoute(this.hash.value));

  constructor(
    private readonly person: string,
    lifetime: AbortSignal,
  ) {
    this.arrive();
    // Browsers also send this when only the fragment changes.
    addEventListener('popstate', () => this.arrive(), { signal: lifetime });
  }

  /** Goes somewhere without a new history entry. */
  replace(hash: string): void {
    history.replaceState({ person: this.person, hash } satisfies Visit, '', location.pathname + hash);
    this.hash.value = hash;
  }

  private arrive(): void {
    const visit = currentVisit();
    if (!visit) this.replace(location.hash);
    else this.replace(visit.person === this.person ? visit.hash : '');
  }
}

/** Takes a person's place out of the address bar. It comes back if they sign in again. */
export function hideAddress(): void {
  if (currentVisit()) history.replaceState(history.state, '', location.pathname);
}

export function forgetAddress(): void {
  history.replaceState(null, '', location.pathname);
}
