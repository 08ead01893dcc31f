import { readFileSync } from 'node:fs';
import { InvalidArgumentError } from '../domain/errors.js';
import { parseJson } from '../domain/json.js';
import { checked, declaredType, fromText } from '../validation/check.js';
import { assertDatabaseChosen, ServiceSettings } from './settings.js';
import { refuseNearMisses, variableOf } from './variables.js';

/** Reads the settings from environment variables. An empty variable counts as unset. */
export function settingsFromEnvironment(environment: NodeJS.ProcessEnv): ServiceSettings {
  refuseNearMisses(environment);
  const values: Record<string, unknown> = {};
  for (const setting of Object.keys(new ServiceSettings())) {
    const text = environment[variableOf(setting)]?.trim();
    if (text) values[setting] = read(setting, text);
  }
  assertDatabaseChosen(values, environment.NODE_ENV);
  return checked(ServiceSettings, values, variableOf);
}

function read(setting: string, text: string): unknown {
  if (setting === 'viewRules') return readJson(variableOf(setting), readTextFile(variableOf(setting), text));
  if (setting === 'oidcGroupScopes') return readJson(variableOf(setting), text);
  if (setting === 'databasePassword') return text;
  const type = declaredType(ServiceSettings, setting);
  if (type === Array) return text.split(/[\s,]+/).filter(Boolean);
  return type === String ? text : fromText(type, text.toLowerCase());
}

function readTextFile(variable: string, path: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    throw new InvalidArgumentError(
      syscall
        ? `${variable} must be the path of a JSON file that can be read (${String(code)}).`
        : `${variable} names a file that is not UTF-8. Save it as UTF-8.`,
    );
  }
}

function readJson(variable: string, text: string): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    // Whoever edits a file looks for a line, not for an offset.
    const fault = (error as Error).message.replace(
      /at character (\d+)/,
      (_, offset: string) => `line ${text.slice(0, Number(offset)).split('\n').length}`,
    );
    throw new InvalidArgumentError(
      `${variable} ${fault}. It takes one JSON object, with no comments or trailing commas.`,
    );
  }
}
