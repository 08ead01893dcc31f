/** What the forms of all kinds of pause are made of. */
import type { ComponentChildren } from 'preact';
import { useId, useMemo } from 'preact/hooks';
import type { Json, PendingPause, PendingToolCall } from 'runfeed/client';
import type { Misfit } from '../model/misfit.js';
import { Icon } from '../parts/icon.js';
import { JsonView } from '../parts/json-view.js';
import { Text } from '../parts/text.js';
import type { Review } from '../state/review.js';
import { FateNotice } from './fate-notice.js';

export interface FormProps {
  review: Review;
  pause: PendingPause;
}

interface CallProps {
  call: PendingToolCall;
  controls?: ComponentChildren;
  children: ComponentChildren;
}

export function CallCard({ call, controls, children }: CallProps) {
  const nameId = useId();
  return (
    <div class="card call" role="group" aria-labelledby={nameId}>
      <div class="call-head">
        <h3 id={nameId}>
          <Icon name="tool" />
          <Text>{call.name}</Text>
        </h3>
        <div class="call-controls">{controls}</div>
      </div>
      {children}
    </div>
  );
}

/** Shows nothing for an absent value. */
export function Value({
  title,
  value,
  misfit,
}: {
  title?: string;
  value: Json | undefined;
  misfit?: Misfit;
}) {
  // Up to a mebibyte of arguments is not drawn again for each key typed beside it.
  const view = useMemo(() => <JsonView value={value} misfit={misfit} />, [value, misfit]);
  if (value === undefined) return null;
  return (
    <div class="value">
      {title && <h4>{title}</h4>}
      {view}
    </div>
  );
}

export function Warning({ children }: { children: string }) {
  return (
    <p class="call-warning">
      <Icon name="alert" />
      {children}
    </p>
  );
}

interface ChoiceProps {
  labels: [yes: string, no: string];
  value: boolean | undefined;
  yesDisabled: boolean;
  onChange: (value: boolean) => void;
}

export function YesOrNo({ labels: [yes, no], value, yesDisabled, onChange }: ChoiceProps) {
  const name = useId();
  return (
    <div class="choice" role="radiogroup" aria-label={`${yes} or ${no.toLowerCase()}`}>
      {[true, false].map((option) => (
        <label class={option ? 'good' : 'bad'}>
          <input
            type="radio"
            name={name}
            checked={value === option}
            disabled={option && yesDisabled}
            onChange={() => onChange(option)}
          />
          {option ? yes : no}
        </label>
      ))}
    </div>
  );
}

interface BoxProps {
  label: string;
  value: string;
  /** Whether `a` leads here. The first such field gets the focus. */
  isAnswer?: boolean;
  onInput: (text: string) => void;
}

interface JsonBoxProps extends BoxProps {
  problem: string | undefined;
  placeholder?: string;
}

export function JsonBox({ label, value, problem, placeholder, isAnswer, onInput }: JsonBoxProps) {
  const problemId = useId();
  return (
    <div>
      <label>
        {label}
        <textarea
          class="code"
          rows={6}
          spellcheck={false}
          placeholder={placeholder}
          data-answer={isAnswer ? 'yes' : undefined}
          value={value}
          aria-invalid={problem !== undefined}
          aria-describedby={problemId}
          onInput={(event) => onInput(event.currentTarget.value)}
        />
      </label>
      <p class="field-problem" id={problemId} aria-live="polite">
        {problem}
      </p>
    </div>
  );
}

export function isSendKey({ key, ctrlKey, metaKey }: KeyboardEvent): boolean {
  return key === 'Enter' && (ctrlKey || metaKey);
}

const REASON_CHARS = 4_000;

export function ReasonBox({ label, value, isAnswer, onInput }: BoxProps) {
  return (
    <input
      class="reason"
      data-answer={isAnswer ? 'yes' : undefined}
      aria-label={label}
      placeholder={`${label} (optional)`}
      maxLength={REASON_CHARS}
      value={value}
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  );
}

interface SendProps {
  review: Review;
  /** Undefined while the form holds nothing that can be sent. */
  send: (() => void) | undefined;
  /** Which of `a` and `r` leads here. Neither does where the answer is typed. */
  shortcut?: 'yes' | 'no';
  children: string;
}

/** Until the form is armed it does nothing, but can already take the focus. */
export function SendButton({ review, send, shortcut, children }: SendProps) {
  return (
    <button
      class={shortcut === 'no' ? 'danger' : 'primary'}
      data-answer={shortcut}
      disabled={!send}
      aria-disabled={!review.isArmed.value || !review.canEdit.value}
      onClick={send}
    >
      {children}
    </button>
  );
}

export function Actions({ review, children }: { review: Review; children: ComponentChildren }) {
  return (
    <div class="actions" tabIndex={-1}>
      <FateNotice answer={review.answer} />
      {children}
    </div>
  );
}
