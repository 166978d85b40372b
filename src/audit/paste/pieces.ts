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
];
const word = /[^ \t\r\n"'`,;()<>[\]{}]+/g;
const partsOfWord: readonly RegExp[] = [/[^&?#@:|]+/g, /=([^&#]+)/g, /:(.+)/g, /[\w+/.~-]+=*/g, /[\w-]+/g];

const pemBlock = /-----BEGIN [A-Z0-9 ]{1,64}-----(?:[^-]|-(?!----)){1,65536}-----END [A-Z0-9 ]{1,64}-----/g;

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour code begins with one
const colourCode = /\x1b\[[\d;]*m/g;

/** The parts of these texts that could each be one whole value: lines, words, quoted strings, fields and PEM blocks. */
export function piecesOf(texts: readonly string[]): Set<string> {
  const pieces = new Set<string>();
  const cut = (text: string, pattern: RegExp): void => {
    for (const [whole, piece = whole] of text.matchAll(pattern)) {
      if (piece.length <= secretBytesMax) pieces.add(piece.replace(/^[ \t]+/, ""));
    }
  };
  const words = new Set<string>();
  for (const given of texts) {
    const text = given.replace(/^\xef\xbb\xbf/, "").replace(colourCode, " ");
    for (const pattern of boundaries) cut(text, pattern);
    for (const each of text.match(word) ?? []) words.add(each);
    for (const [block] of text.matchAll(pemBlock)) pieces.add(block.replace(/\r?\n[ \t]*/g, "\n"));
  }
  for (const each of words) {
    pieces.add(each);
    if (!/^[\w-]+$/.test(each)) for (const pattern of partsOfWord) cut(each, pattern);
  }
  // An escape may hide a character that would end a piece, so a piece is also decoded after it is cut out.
  for (const piece of [...pieces]) {
    pieces.add(piece.trimEnd());
    if (piece.includes("\\")) pieces.add(withoutBackslashes(piece));
    if (/[%+]/.test(piece)) for (const form of [piece, piece.replaceAll("+", " ")]) pieces.add(withoutUrlEscapes(form));
  }
  pieces.delete("");
  return pieces;
}
