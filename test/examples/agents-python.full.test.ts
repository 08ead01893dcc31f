import { testExampleAgent } from '../client/example-agent.js';

describe('the Python agent', () => {
  testExampleAgent({
    command: ['python3', 'examples/python/worker.py'],
    start: [],
    carryOn: (runId) => [runId],
    tool: 'delete_backups',
    params: { older_than_days: 30 },
    edited: { older_than_days: 90 },
    says: {
      approved: 'Cleaned up archive.',
      edited: 'Cleaned up archive.',
      rejected: 'Left archive as it was.',
    },
  });
});
