import { untracked, type Signal } from '@preact/signals';
import { createContext } from 'preact';
import { useContext, useEffect, useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import type { Session } from '../state/session.js';

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  return useContext(SessionContext) as Session;
}

/** State that lives as long as the component and its session do, or until `inputs` change. */
export function useOwned<State>(create: (lifetime: AbortSignal) => State, inputs: unknown[] = []): State {
  const { api } = useSession();
  const [state, owner] = useMemo(() => {
    const controller = new AbortController();
    return [untracked(() => create(AbortSignal.any([api.lifetime, controller.signal]))), controller] as const;
  }, inputs);
  useLayoutEffect(() => () => owner.abort(), [owner]);
  return state;
}

/** Where a key is never a shortcut. */
export const TAKES_KEYS =
  'input:not([type=radio], [type=checkbox]), textarea, select, dialog, [data-takes-keys]';

/** Single-key shortcuts. They give way to typing, to dialogs and to the browser's own. */
export function useKeys(actions: Record<string, () => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    function onKeyDown(event: KeyboardEvent): void {
      const action = latest.current[event.key];
      const isTaken = (event.target as Element).closest(TAKES_KEYS);
      if (!action || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    }
    document.addEventListener('keydown', onKeyDown);
    return () => document.removeEventListener('keydown', onKeyDown);
  }, []);
}

/** Props for an element that keep `isPointedAt` true while the pointer is over it. */
export function usePointer(isPointedAt: Signal<boolean>) {
  useEffect(() => () => void (isPointedAt.value = false), [isPointedAt]);
  return {
    onPointerMove: () => (isPointedAt.value = true),
    onPointerLeave: () => (isPointedAt.value = false),
  };
}

export function dropFocus(): void {
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}

export function focusOn(selector: string): void {
  document.querySelector<HTMLElement>(selector)?.focus();
}
