import { stringifyJson, type Json } from 'runfeed/client';

/** Characters that draw nothing, pass for a space, or reorder their neighbours. Space, tab and newline are honest. */
const INVISIBLE = /((?:(?![ \t\n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/gu;

export interface Stretch {
  text: string;
  /** If so, `text` names the characters, as in `U+202E`. */
  invisible: boolean;
}

/** Splits text so that each character in it can be seen. */
export function reveal(text: string): Stretch[] {
  return text
    .split(INVISIBLE)
    .map((part, at) =>
      at % 2 === 0
        ? { text: part, invisible: false }
        : { text: Array.from(part, (char) => `U+${hex(char.codePointAt(0))}`).join(' '), invisible: true },
    )
    .filter((stretch) => stretch.text !== '');
}

/** JSON for a text box: it parses to the same value, and spells invisible characters as escapes. */
export function editableJson(value: Json): string {
  return stringifyJson(value, 2).replace(INVISIBLE, (found) =>
    found.replace(/[^]/g, (unit) => `\\u${hex(unit.charCodeAt(0))}`),
  );
}

function hex(code = 0): string {
  return code.toString(16).toUpperCase().padStart(4, '0');
}
