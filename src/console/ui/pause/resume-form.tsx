import { Actions, SendButton, type FormProps } from './fields.js';

export function ResumeForm({ review }: FormProps) {
  return (
    <Actions review={review}>
      <SendButton
        review={review}
        shortcut="yes"
        send={() => review.send((client, ...request) => client.resume(...request), {})}
      >
        Resume
      </SendButton>
    </Actions>
  );
}
