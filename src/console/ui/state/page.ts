/** The browser's own state, as signals. */
import { computed, effect, signal } from '@preact/signals';
import { parseRoute } from '../model/route.js';

const hash = signal(location.hash);
addEventListener('hashchange', () => (hash.value = location.hash));
export const route = computed(() => parseRoute(hash.value));

/** Goes somewhere without a new history entry. */
export function replaceAddress(address: string): void {
  history.replaceState(null, '', address);
  hash.value = location.hash;
}

export const now = signal(Date.now());
setInterval(() => (now.value = Date.now()), 1_000);

export const isVisible = signal(!document.hidden);
document.addEventListener('visibilitychange', () => (isVisible.value = !document.hidden));

const THEME = 'runfeed.theme';
const prefersDark = matchMedia('(prefers-color-scheme: dark)');
const chosenTheme = signal(localStorage.getItem(THEME));
effect(() => void (document.documentElement.dataset.theme = chosenTheme.value ?? ''));

/** Switching back to the system's theme forgets the choice, so that the console follows the system again. */
export function switchTheme(): void {
  const system = prefersDark.matches ? 'dark' : 'light';
  const next = (chosenTheme.value ?? system) === 'dark' ? 'light' : 'dark';
  if (next === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  chosenTheme.value = localStorage.getItem(THEME);
}
