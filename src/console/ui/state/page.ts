/** The browser's own state, as signals. None of it belongs to a person. */
import { computed, effect, signal } from '@preact/signals';

export const now = signal(Date.now());
setInterval(() => (now.value = Date.now()), 1_000);

export const isVisible = signal(!document.hidden);
document.addEventListener('visibilitychange', () => (isVisible.value = !document.hidden));

const THEME = 'runfeed.theme';
const prefersDark = matchMedia('(prefers-color-scheme: dark)');
const readSystemTheme = () => (prefersDark.matches ? 'dark' : 'light');
const systemTheme = signal(readSystemTheme());
prefersDark.addEventListener('change', () => (systemTheme.value = readSystemTheme()));
const chosenTheme = signal(localStorage.getItem(THEME));
effect(() => void (document.documentElement.dataset.theme = chosenTheme.value ?? ''));

export const theme = computed(() => chosenTheme.value ?? systemTheme.value);

/** Switching back to the system's theme forgets the choice, so that the console follows the system again. */
export function switchTheme(): void {
  const next = theme.value === 'dark' ? 'light' : 'dark';
  if (next === systemTheme.value) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  chosenTheme.value = localStorage.getItem(THEME);
}
