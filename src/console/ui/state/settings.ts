import { signal } from '@preact/signals';
import {
  isRunfeedError,
  type Delivery,
  type Key,
  type Webhook,
  type WebhookWithSecret,
} from 'runfeed/client';
import { shortId } from '../model/format.js';
import { keyRequest, webhookRequest, type KeyDraft, type WebhookDraft } from '../model/settings.js';
import type { Api } from './api.js';

/** A secret that Runfeed will not give again. It is only ever in memory. */
export interface Secret {
  of: 'key' | 'webhook';
  /** The key's subject, or the webhook's origin and id. */
  holder: string;
  value: string;
}

/** Makes a request, and gives the reason if it fails. */
type Attempt = (request: () => Promise<unknown>) => Promise<string | undefined>;

/** A form that makes something. It is open while it has a draft. */
export class Creation<Draft> {
  readonly draft = signal<Draft>();
  readonly problem = signal<string>();
  readonly isSending = signal(false);

  constructor(
    private readonly attempt: Attempt,
    private readonly create: (draft: Draft) => Promise<void>,
  ) {}

  /** The props of the control for one part of the draft. */
  field<Name extends keyof Draft>(draft: Draft, name: Name) {
    const set = (value: Draft[Name]) => void (this.draft.value &&= { ...this.draft.value, [name]: value });
    return { value: draft[name], set };
  }

  close(): void {
    this.draft.value = this.problem.value = undefined;
  }

  async send(): Promise<void> {
    const draft = this.draft.value;
    if (!draft || this.isSending.value) return;
    this.isSending.value = true;
    this.problem.value = undefined;
    this.problem.value = await this.attempt(() => this.create(draft));
    this.isSending.value = false;
    if (!this.problem.value) this.close();
  }
}

/** A person's changes to keys and webhooks. They belong to the session, so that leaving the screen loses no draft and no secret. */
export class Settings {
  readonly secrets = signal<Secret[]>([]);
  /** Counts the changes that were tried, after each of which the lists are read again. */
  readonly revision = signal(0);
  /** The ids of the attempts that were sent again from here. */
  readonly resent = signal<string[]>([]);
  readonly newKey: Creation<KeyDraft>;
  readonly newWebhook: Creation<WebhookDraft>;

  constructor(
    private readonly api: Api,
    private readonly alert: (text: string) => void,
  ) {
    this.newKey = new Creation(this.attempt, async (draft) => {
      const { subject, key } = await api.client.createKey(keyRequest(draft, api.me));
      this.show({ of: 'key', holder: subject, value: key });
    });
    this.newWebhook = new Creation(this.attempt, async (draft) =>
      this.showSigningSecret(await api.client.webhooks.create(webhookRequest(draft))),
    );
  }

  revoke({ key_id }: Key): Promise<void> {
    return this.change('Revoking the key', () => this.api.client.revokeKey(key_id));
  }

  delete({ webhook_id }: Webhook): Promise<void> {
    return this.change('Deleting the webhook', () => this.api.client.webhooks.delete(webhook_id));
  }

  rotate({ webhook_id }: Webhook, overlap_s: number): Promise<void> {
    return this.change('Rotating the secret', async () =>
      this.showSigningSecret(await this.api.client.webhooks.rotateSecret(webhook_id, { overlap_s })),
    );
  }

  resend({ webhook_id }: Webhook, { delivery_id }: Delivery): Promise<void> {
    return this.change('Sending the event again', async () => {
      await this.api.client.webhooks.resend(webhook_id, delivery_id);
      this.resent.value = [...this.resent.value, delivery_id];
    });
  }

  forget(secret: Secret): void {
    this.secrets.value = this.secrets.value.filter((other) => other !== secret);
  }

  private show(secret: Secret): void {
    this.secrets.value = [secret, ...this.secrets.value];
  }

  private showSigningSecret({ origin, webhook_id, secret }: WebhookWithSecret): void {
    this.show({ of: 'webhook', holder: `${origin} (${shortId(webhook_id)})`, value: secret });
  }

  private async change(what: string, request: () => Promise<unknown>): Promise<void> {
    const problem = await this.attempt(request);
    if (problem) this.alert(`${what}: ${problem}`);
  }

  private readonly attempt: Attempt = async (request) => {
    try {
      await request();
      return undefined;
    } catch (error) {
      const wasRefused = isRunfeedError(error) && error.status !== undefined && error.status < 500;
      const doubt = wasRefused ? '' : ' It may have been done all the same, so check the list first.';
      return this.api.explain(error) + doubt;
    } finally {
      this.revision.value++;
    }
  };
}
