import { Actions, type FormProps } from './fields.js';

export function ResumeForm({ review }: FormProps) {
  return (
    <Actions review={review}>
      <button
        class="primary"
        data-answer="yes"
        disabled={!review.canSend.value}
        onClick={() => void review.send((client, runId, aim) => client.resume(runId, aim))}
      >
        Resume
      </button>
    </Actions>
  );
}
