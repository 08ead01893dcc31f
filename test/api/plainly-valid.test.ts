import 'reflect-metadata';
import { validateSync } from 'class-validator';
import * as fc from 'fast-check';
import { ServiceSettings } from '../../src/config/settings.js';
import { ApprovalRequest } from '../../src/pauses/answers.dto.js';
import { PauseRequest } from '../../src/pauses/pauses.dto.js';
import { CreateRunRequest, RunsQuery } from '../../src/runs/runs.dto.js';
import { isPlainlyValid } from '../../src/validation/plainly-valid.js';

const likely = fc.constantFrom(
  undefined,
  null,
  '',
  'name',
  'a:b',
  'running',
  0,
  1,
  1.5,
  true,
  {},
  'user:ann',
);
const value = fc.oneof(likely, fc.array(likely, { maxLength: 2 }), fc.jsonValue({ maxDepth: 1 }));

test.each([
  [CreateRunRequest, { agent_name: 'billing' }],
  [RunsQuery, {}],
  [PauseRequest, { kind: 'input' }],
  [ApprovalRequest, { expected_pause_id: '0190a5c2-0000-7000-8000-000000000000', approved: true }],
  [ServiceSettings, {}],
])('the quick check of %p agrees with class-validator', async (dto, valid) => {
  const change = fc.tuple(fc.constantFrom(...Object.keys(new dto())), value);
  const verdicts = new Set();
  const agrees = (changes) => {
    const instance = Object.assign(new dto(), valid, Object.fromEntries(changes));
    const isValid = validateSync(instance, { stopAtFirstError: true }).length === 0;
    verdicts.add(isValid);
    expect(isPlainlyValid(instance)).toBe(isValid);
  };
  await fc.assert(fc.property(fc.array(change, { maxLength: 2 }), agrees), { seed: 20270109, numRuns: 500 });
  expect(verdicts.size).toBe(2);
});
