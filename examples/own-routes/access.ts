import type { ApprovalAuthority, Authenticator, RunAccessPolicy } from 'runfeed';

/** The application's own user directory. */
export const STAFF = new Map([
  ['support-lead', { company: 'acme', teams: ['support', 'leads'] }],
  ['support-agent', { company: 'acme', teams: ['support'] }],
  ['sales-agent', { company: 'acme', teams: ['sales'] }],
]);

/** Trusts `X-User`, as an application may behind a gateway that signs people in and sets the header. */
export const authenticator: Authenticator = (request) => {
  const subject = request.get('X-User') ?? '';
  const user = STAFF.get(subject);
  return user && { subject, tenant: user.company, groups: user.teams, scopes: ['runs:read', 'runs:approve'] };
};

/** A run belongs to the team in its label. */
export const runAccess: RunAccessPolicy = ({ groups = [] }) => ({
  allows: (run) => groups.some((team) => team === run.labels.team),
});

export const approvalAuthority: ApprovalAuthority = ({ groups = [] }) => groups.includes('leads');
