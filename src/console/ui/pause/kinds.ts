import type { FunctionComponent } from 'preact';
import type { PauseKind, Scope } from 'runfeed/client';
import type { Term } from '../model/words.js';
import type { IconName } from '../parts/icon.js';
import { ApprovalForm } from './approval-form.js';
import type { FormProps } from './fields.js';
import { InputForm } from './input-form.js';
import { ResumeForm } from './resume-form.js';
import { ToolResultsForm } from './tool-results-form.js';

interface Kind extends Term {
  icon: IconName;
  Form: FunctionComponent<FormProps>;
  /** What answering it needs. */
  scope: Scope;
  /** Whether it says who may decide. */
  hasApprovers: boolean;
  /** Its summary, where it shows no words of its own. */
  waiting: string;
  /** What stands in for its record, where that is kept from the person. */
  withheld: string;
}

/** All that the console does differently for each kind of pause. */
export const KINDS: Record<PauseKind, Kind> = {
  approval: {
    label: 'Approval',
    tone: 'warn',
    icon: 'approval',
    Form: ApprovalForm,
    scope: 'runs:approve',
    hasApprovers: true,
    waiting: 'Waiting for a decision',
    withheld:
      'The arguments, edits and reasons of a past approval are shown to its approvers, and with the runs:audit or runs:payloads scope.',
  },
  input: {
    label: 'Question',
    tone: 'ask',
    icon: 'input',
    Form: InputForm,
    scope: 'runs:respond',
    hasApprovers: false,
    waiting: 'Waiting for an answer',
    withheld: 'A past question and its answer are shown only with the runs:payloads scope.',
  },
  client_tool: {
    label: 'Client tool',
    tone: 'info',
    icon: 'client_tool',
    Form: ToolResultsForm,
    scope: 'runs:respond',
    hasApprovers: false,
    waiting: 'Waiting for a result',
    withheld: 'The arguments and result of a past client tool are shown only with the runs:payloads scope.',
  },
  paused: {
    label: 'Paused',
    tone: 'neutral',
    icon: 'paused',
    Form: ResumeForm,
    scope: 'runs:respond',
    hasApprovers: false,
    waiting: 'Waiting to be resumed',
    withheld: 'The message of a past pause is shown only with the runs:payloads scope.',
  },
};
