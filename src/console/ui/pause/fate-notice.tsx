import type { ComponentChildren } from 'preact';
import { describeFate } from '../model/fate.js';
import { Notice } from '../parts/states.js';
import type { Answer } from '../state/answer.js';

interface Props {
  answer: Answer;
  /** Which pause is meant, where the screen does not show it. */
  about?: ComponentChildren;
  children?: ComponentChildren;
}

/** What became of an answer. Shows nothing before it is sent. */
export function FateNotice({ answer, about, children }: Props) {
  const words = describeFate(answer.fate.value);
  if (!words) return null;
  return (
    <Notice tone={words.tone}>
      <p>
        {about}
        {words.text}
      </p>
      {answer.canSendAgain && <button onClick={() => answer.sendAgain()}>Send again</button>}
      {children}
    </Notice>
  );
}
