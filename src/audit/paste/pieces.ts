import { secretBytesMax } from "../../events/secrets.js";
import { withoutBackslashes, withoutUrlEscapes } from "./readings.js";

/** The ways that a value stands apart from the text around it. Where a pattern has a group, that is the piece. */
const boundaries: readonly RegExp[] = [
  /[^\r\n]+/g,
  /^[^=:\r\n]*[=:]([^\r\n]+)/gm,
  /"([^"]*)"/g,
  /(?<!\\)"((?:[^"\\\n]|\\.){0,65536})"/g,
  /'([^']*)'/g,
  /[!-~\x80-\xff]+/g,
  /[^\s"'`,;()<>[\]{}]+/g,
  /[^\s"'`,;()<>[\]{}&?#@:|]+/g,
  /[=:](?=([^\s"'`,;()<>[\]{}&]{1,512}))/g,
  /[\w+/.~-]+=*/g,
  /[\w-]+/g,
];

const pemBlock = /-----BEGIN [A-Z0-9 ]{1,64}-----(?:[^-]|-(?!----)){1,65536}-----END [A-Z0-9 ]{1,64}-----/g;

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour code begins with one
const colourCode = /\x1b\[[\d;]*m/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const control = /[\x00-\x08\x0e-\x1f\x7f]/;

/** The parts of a text that could each be one whole value: lines, words, quoted strings, fields and PEM blocks. */
export function* piecesOf(reading: string): Generator<string> {
  const text = reading.replace(/^\xef\xbb\xbf/, "").replace(colourCode, " ");
  for (const boundary of boundaries) {
    for (const [whole, piece = whole] of text.matchAll(boundary)) {
      if (piece.length > secretBytesMax || control.test(piece)) continue;
      yield piece.trim();
      // An escape may hide a character that would end the piece, so a piece is also decoded after it is cut out.
      if (piece.includes("\\")) yield withoutBackslashes(piece);
      if (/[%+]/.test(piece)) yield* [piece, piece.replaceAll("+", " ")].map(withoutUrlEscapes);
    }
  }
  for (const [block] of text.matchAll(pemBlock)) yield block.replace(/\r?\n[ \t]*/g, "\n");
}
