import { signal } from '@preact/signals';
import type { ConnectionState, Me, Scope } from 'runfeed/client';
import { personId } from '../model/person.js';
import { ActivityFeed } from './activity-feed.js';
import { Address } from './address.js';
import { Api, type Ending } from './api.js';
import { AuditDownload } from './audit-download.js';
import type { Credential } from './credential.js';
import { InboxList } from './inbox-list.js';
import { Outbox } from './outbox.js';
import { PendingPauses } from './pending-pauses.js';
import { Settings } from './settings.js';
import { SavedDrafts } from './saved-drafts.js';

/** News that belongs to no screen. */
export interface Alert {
  text: string;
  runId?: string;
}

/**
 * All that belongs to a signed-in person: their credential, requests, place, rows, drafts and answers. It is never
 * reset or handed on. Its credential's lifetime ends it, and the next person gets another.
 */
export class Session {
  readonly api: Api;
  readonly address: Address;
  readonly feed: ActivityFeed;
  readonly pending: PendingPauses;
  readonly inboxList: InboxList;
  readonly drafts: SavedDrafts;
  readonly outbox: Outbox;
  readonly settings: Settings;
  readonly auditDownload: AuditDownload;
  readonly alerts = signal<Alert[]>([]);
  /** The feed of the run on screen, if there is one. */
  readonly runConnection = signal<ConnectionState>();

  constructor(
    credential: Credential,
    readonly me: Me,
    readonly heartbeatMs: number | undefined,
    onEnd: (ending: Ending) => void,
  ) {
    const { lifetime } = credential;
    this.api = new Api(credential, me, onEnd);
    this.address = new Address(personId(me), lifetime);
    this.feed = new ActivityFeed(this.api, heartbeatMs);
    this.pending = new PendingPauses(this.api, this.feed);
    this.settings = new Settings(this.api, (text) => this.alert({ text }));
    this.inboxList = new InboxList(this.pending, this.address, this.feed, lifetime);
    this.drafts = new SavedDrafts(personId(me), this.pending, lifetime);
    this.outbox = new Outbox(this.api, this.pending, this.drafts);
    this.auditDownload = new AuditDownload(this.api, (text) => this.alert({ text }));
  }

  can(scope: Scope): boolean {
    return this.me.scopes.includes(scope);
  }

  alert(alert: Alert): void {
    this.alerts.value = [...this.alerts.value, alert];
  }

  dismiss(alert: Alert): void {
    this.alerts.value = this.alerts.value.filter((other) => other !== alert);
  }
}
