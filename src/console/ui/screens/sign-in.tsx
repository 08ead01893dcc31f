import { useSignal } from '@preact/signals';
import { Problem } from '../parts/states.js';
import type { Auth } from '../state/auth.js';

export function SignIn({ auth }: { auth: Auth }) {
  const key = useSignal('');
  const hasOidc = auth.oidc.value !== undefined;

  function submit(event: Event): void {
    event.preventDefault();
    void auth.signInWithKey(key.value);
  }

  return (
    <main class="sign-in">
      <form onSubmit={submit}>
        <img src="icon.svg" alt="" width={40} height={40} />
        <div>
          <h1>Sign in to Runfeed</h1>
          <p class="muted">Watch your agents, and decide what they may do.</p>
        </div>
        <Problem message={auth.problem.value} />
        {hasOidc && (
          <>
            <button
              type="button"
              class="primary"
              disabled={auth.busy.value === 'provider'}
              onClick={() => void auth.signInWithOidc()}
            >
              Continue with single sign-on
            </button>
            <p class="divider">or</p>
          </>
        )}
        <label>
          API key
          <input
            type="password"
            autocomplete="off"
            required
            autofocus={!hasOidc}
            value={key.value}
            onInput={(event) => (key.value = event.currentTarget.value)}
          />
        </label>
        <button class={hasOidc ? '' : 'primary'} disabled={auth.busy.value === 'key'}>
          Sign in
        </button>
        <p class="muted small">
          The key stays in this tab, until you close it. To get one, ask whoever runs Runfeed. If you are
          trying it out on your own machine, look in the terminal where you started it.
        </p>
      </form>
    </main>
  );
}
