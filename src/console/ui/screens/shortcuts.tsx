import { Dialog } from '../parts/dialog.js';
import { Fact } from '../parts/fact.js';

const SHORTCUTS = {
  '1': 'Inbox',
  '2': 'Runs',
  '3': 'Overview',
  '4': 'Audit',
  '/': 'Filter',
  j: 'Next pause',
  k: 'Previous pause',
  a: 'Go to Approve, or to the answer; Enter confirms',
  r: 'Go to Reject; Enter confirms',
  o: "Open the pause's run",
  '?': 'This list',
};

export function Shortcuts({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl class="shortcuts">
        {Object.entries(SHORTCUTS).map(([key, action]) => (
          <Fact name={key}>{action}</Fact>
        ))}
      </dl>
      <div class="buttons">
        <button>Close</button>
      </div>
    </Dialog>
  );
}
