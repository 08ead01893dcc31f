import { readFileSync } from 'node:fs';
import type { Rule } from '../domain/arguments/rules.js';
import { checked, fieldsOf } from '../domain/arguments/shape.js';
import { InvalidArgumentError } from '../domain/errors.js';
import { parseJson } from '../domain/json.js';
import { ServiceSettings } from './settings.js';

const UNPREFIXED = ['databaseUrl', 'host', 'port'];

/** `maxDurationS` is `RUNFEED_MAX_DURATION_S`. */
export function variableOf(setting: string): string {
  return (UNPREFIXED.includes(setting) ? '' : 'RUNFEED_') + setting.replace(/[A-Z]/g, '_$&').toUpperCase();
}

/** Reads the settings from environment variables. An empty variable counts as unset. */
export function settingsFromEnvironment(environment: NodeJS.ProcessEnv): ServiceSettings {
  const values: Record<string, unknown> = {};
  for (const [setting, { rule }] of fieldsOf(ServiceSettings)) {
    const text = environment[variableOf(setting)]?.trim();
    if (text) values[setting] = read(setting, rule, text);
  }
  return checked(ServiceSettings, values, variableOf);
}

function read(setting: string, rule: Rule, text: string): unknown {
  try {
    if (setting === 'viewRules')
      return parseJson(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(text)));
    if (setting === 'oidcGroupScopes') return parseJson(text);
  } catch (error) {
    const cause = error instanceof SyntaxError ? `it ${error.message}` : (error as Error).message;
    throw new InvalidArgumentError(`${variableOf(setting)} cannot be read as UTF-8 JSON: ${cause}.`);
  }
  if (rule.item) return text.split(/[\s,]+/).filter(Boolean);
  return rule.fromText ? rule.fromText(text.toLowerCase()) : text;
}
