/** The model's approval: who may answer it, how their answers add up, and what time and a reassignment do to it. */

export const ANN = 'ann@example.com';
export const AFTER_S = { escalation: 300, expiry: 600 };

export const TWO_PEOPLE = {
  required_approvals: 2,
  approvers: ['user:owner', `user:${ANN}`],
  escalate: [{ after_s: AFTER_S.escalation, approvers: ['user:bob'] }],
};

export const termsOf = ({ required_approvals = 1, approvers = null, escalate }) => ({
  required: required_approvals,
  approvers,
  /** Whether bob is still to join. */
  escalates: escalate !== undefined,
  barred: [],
  /** The people whose answers count, and the ids of the calls that anyone has rejected. */
  answered: [],
  rejected: [],
});

export const escalated = (terms) => ({
  ...terms,
  approvers: [...new Set([...terms.approvers, 'user:bob'])],
  escalates: false,
});

export const reassigned = (terms, person, approvers) => ({
  ...terms,
  approvers,
  barred: [person],
  answered: terms.answered.filter((one) => one !== person && approvers.includes(`user:${one}`)),
});

export function refusalOf({ approvers, barred, answered }, person) {
  if (barred.includes(person) || approvers?.includes(`user:${person}`) === false)
    return '403 not_an_approver';
  return answered.includes(person) ? '409 already_answered' : undefined;
}

export function withAnswer(terms, asks, person, { approved, decisions }) {
  const rejects = (id) => !(approved ?? decisions.find(({ call_id }) => call_id === id).approved);
  const rejected = asks.filter((id) => terms.rejected.includes(id) || rejects(id));
  return { ...terms, answered: [...terms.answered, person], rejected };
}

export const isSettled = ({ answered, required, rejected }, asks) =>
  answered.length === required || rejected.length === asks.length;

/** Everybody has a display name, which each of their answers keeps. */
export const nameOf = (subject) => `Dr ${subject}`;

export const peopleOf = (answers) =>
  answers.map(({ answered_by, answered_by_name }) => {
    expect(answered_by_name).toBe(nameOf(answered_by));
    return answered_by.toLowerCase();
  });

/** A pending pause in these terms. No read shows who is barred. */
export const observeTerms = (pending) =>
  pending && {
    required: pending.required_approvals,
    approvers: pending.approvers,
    escalates: pending.escalates_at !== null,
    answered: peopleOf(pending.answers),
    rejected: pending.pending_tool_calls.filter((call) => call.rejected).map(({ id }) => id),
  };
