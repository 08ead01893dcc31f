/** The names of the environment variables, and what to make of a name that is not one of them. */
import leven from 'leven';
import { InvalidArgumentError } from '../domain/errors.js';
import { ServiceSettings } from './settings.js';

const PREFIX = 'RUNFEED_';
const UNPREFIXED = ['databaseUrl', 'host', 'port'];
/** The docs and the examples give these to clients, often in the shell that runs the service. */
const CLIENT_VARIABLES = ['RUNFEED_URL', 'RUNFEED_KEY'];
/** Kubernetes sets these for each service, such as `runfeed` or `runfeed-db`. Its `_PORT` is told by its value. */
const SERVICE_LINK = {
  name: /_SERVICE_(HOST|PORT(_\w+)?)$|_PORT_\d+_(TCP|UDP|SCTP)(_(ADDR|PORT|PROTO))?$/,
  port: /^(tcp|udp|sctp):\/\//,
};
const UNIT = /_(MS|S|SECS?|SECONDS|MINUTES|HOURS|DAYS)$/;

/** `maxDurationS` is `RUNFEED_MAX_DURATION_S`. */
export function variableOf(setting: string): string {
  return (UNPREFIXED.includes(setting) ? '' : PREFIX) + setting.replace(/[A-Z]/g, '_$&').toUpperCase();
}

const VARIABLES = Object.keys(new ServiceSettings()).map(variableOf);

function isForSomethingElse(name: string, value: string): boolean {
  return (
    CLIENT_VARIABLES.includes(name) ||
    SERVICE_LINK.name.test(name) ||
    (name.endsWith('_PORT') && SERVICE_LINK.port.test(value))
  );
}

/** The variable that a name misses only by a typo or two, letter case, punctuation, its unit or a needless prefix. */
function intendedBy(name: string): string | undefined {
  const letters = (text: string) => text.replace(/[^A-Z0-9]/g, '');
  const given = name.toUpperCase();
  const candidates = VARIABLES.map((variable) => {
    const words = variable.replace(PREFIX, '');
    const isSameButForUnit = given.replace(UNIT, '') === PREFIX + words.replace(UNIT, '');
    const typos = isSameButForUnit ? 0 : leven(letters(given), letters(PREFIX + words));
    // Two typos would turn a name as short as HOST into any other word.
    return { variable, typos, isNear: typos <= (words.length > 4 ? 2 : 1) };
  });
  return candidates.filter(({ isNear }) => isNear).sort((a, b) => a.typos - b.typos)[0]?.variable;
}

function otherVariables(environment: NodeJS.ProcessEnv): string[] {
  return Object.entries(environment)
    .filter(
      ([name, value = '']) => value.trim() && !VARIABLES.includes(name) && !isForSomethingElse(name, value),
    )
    .map(([name]) => name);
}

/** Throws for a variable that was surely meant as a setting, unless that setting has the same value anyway. */
export function refuseNearMisses(environment: NodeJS.ProcessEnv): void {
  for (const name of otherVariables(environment)) {
    const intended = intendedBy(name);
    if (intended !== undefined && environment[intended] !== environment[name])
      throw new InvalidArgumentError(`${name} is not a setting. Rename it to ${intended}, or unset it.`);
  }
}

/** One warning for all the `RUNFEED_` variables that nothing reads, or undefined if there are none. */
export function unknownVariablesWarning(environment: NodeJS.ProcessEnv): string | undefined {
  const unknown = otherVariables(environment).filter((name) => name.startsWith(PREFIX));
  return unknown.length > 0 ? `These are not settings, and are ignored: ${unknown.join(', ')}.` : undefined;
}
