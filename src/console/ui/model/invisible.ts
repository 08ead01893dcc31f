import { stringifyJson, type Json } from 'runfeed/client';

/**
 * Characters that draw nothing, pass for a space, or reorder their neighbours. Space, tab and a line break, be it LF
 * or CRLF, are honest.
 */
const INVISIBLE = /(?:(?![ \t\n]|\r\n)[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+/u;
/** One that Unicode lists, with the joiners, tags and selector that draw it. Any more of those could carry hidden text. */
const EMOJI = /(?=\p{Emoji})(?:\p{RGI_Emoji}|[\p{Emoji}--\p{ASCII}])(?:(?<!\uFE0F)[\uFE0E\uFE0F])?/v;
const EMOJI_OR_INVISIBLE = new RegExp(`${EMOJI.source}|(${INVISIBLE.source})`, 'gv');

export interface Stretch {
  text: string;
  /** If so, `text` names the characters, as in `U+202E`. */
  invisible: boolean;
}

/** Splits text so that each character in it can be seen. */
export function reveal(text: string): Stretch[] {
  return stretchesOf(text).map((stretch) =>
    stretch.invisible
      ? { ...stretch, text: Array.from(stretch.text, (char) => `U+${hex(char.codePointAt(0))}`).join(' ') }
      : stretch,
  );
}

/** JSON for a text box: it parses to the same value, and spells invisible characters as escapes. */
export function editableJson(value: Json): string {
  return stretchesOf(stringifyJson(value, 2))
    .map(({ text, invisible }) =>
      invisible ? text.replace(/[^]/g, (unit) => `\\u${hex(unit.charCodeAt(0))}`) : text,
    )
    .join('');
}

/** The text as it is, cut where it turns invisible and back. */
function stretchesOf(text: string): Stretch[] {
  const stretches: Stretch[] = [];
  let from = 0;
  // The list of emoji is long, and most text has nothing that it could excuse.
  for (const { 1: hidden, index } of INVISIBLE.test(text) ? text.matchAll(EMOJI_OR_INVISIBLE) : []) {
    if (hidden === undefined) continue;
    stretches.push({ text: text.slice(from, index), invisible: false }, { text: hidden, invisible: true });
    from = index + hidden.length;
  }
  return [...stretches, { text: text.slice(from), invisible: false }].filter(
    (stretch) => stretch.text !== '',
  );
}

function hex(code = 0): string {
  return code.toString(16).toUpperCase().padStart(4, '0');
}
