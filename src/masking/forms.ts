import { isUtf8 } from "node:buffer";

/** A shorter value's encodings would match too much unrelated output. */
const derivedFromBytesMin = 8;
/** The last line of a PEM body can be this short. */
const lineBytesMin = 4;

/** The value and the ways that programs print it, apart from base64. */
export function plainForms(value: Buffer): Buffer[] {
  const bytes = value.toString("latin1");
  // A terminal turns each LF into CRLF, so that form counts for a value of any length.
  const forms = [bytes, bytes.replaceAll("\n", "\r\n")];
  if (value.length >= derivedFromBytesMin) forms.push(...tellingLines(bytes));
  for (const source of encodingSources(value)) forms.push(...urlForms(source), ...jsonForms(source));
  return distinct(forms);
}

/** What the value looks like inside base64 text, at each of the three offsets where it can start. */
export function base64Forms(value: Buffer): Buffer[] {
  const forms: string[] = [];
  for (const source of encodingSources(value)) {
    for (const offset of [0, 1, 2]) {
      const shifted = Buffer.concat([Buffer.alloc(offset), source]);
      const echoed = Buffer.concat([shifted, Buffer.from("\n")]);
      // A character at either edge also holds bits of whatever stands beside the value.
      const first = Math.ceil((offset * 8) / 6);
      const last = Math.floor((shifted.length * 8) / 6);
      for (const alphabet of ["base64", "base64url"] as const) {
        const encoded = shifted.toString(alphabet);
        forms.push(encoded.slice(first, last), encoded.slice(first), echoed.toString(alphabet).slice(first));
      }
    }
  }
  return distinct(forms);
}

/** Shells drop a final line ending, so programs often encode the value without it. */
function encodingSources(value: Buffer): Buffer[] {
  let end = value.length;
  while (value[end - 1] === 0x0a || value[end - 1] === 0x0d) end--;
  const sources = end === value.length ? [value] : [value, value.subarray(0, end)];
  return sources.filter((source) => source.length >= derivedFromBytesMin);
}

/** Each line without its indentation, unless it is a bare brace or the like. */
function tellingLines(bytes: string): string[] {
  return bytes
    .split(/[\r\n]/)
    .map((line) => /[^ \t](?:.*[^ \t])?/.exec(line)?.[0] ?? "")
    .filter((line) => line.length >= (/[A-Za-z0-9\x80-\xff]/.test(line) ? lineBytesMin : derivedFromBytesMin));
}

const percentEscapes = Array.from({ length: 256 }, (_, byte) => `%${byte.toString(16).padStart(2, "0").toUpperCase()}`);

function urlForms(value: Buffer): string[] {
  const strict = value.toString("latin1").replace(/[^\w.~-]/g, (byte) => percentEscapes[byte.charCodeAt(0)] ?? byte);
  if (!isUtf8(value)) return [strict];
  const text = value.toString();
  return [
    strict,
    strict.replace(/%../g, (escaped) => escaped.toLowerCase()),
    strict.replaceAll("%20", "+"),
    strict.replaceAll("%2F", "/"),
    encodeURIComponent(text),
    encodeURI(text),
    new URLSearchParams({ "": text }).toString().slice(1),
  ];
}

/** As JavaScript, Python, Go and PHP write a string. Bytes that are not UTF-8 come out as U+FFFD. */
function jsonForms(value: Buffer): string[] {
  const text = value.toString();
  const json = JSON.stringify(text).slice(1, -1);
  const ascii = json.replace(/[\x7f-\uffff]/g, unicodeEscape);
  const forms = isUtf8(value)
    ? [json, ascii, json.replace(/[<>&\u2028\u2029]/g, unicodeEscape), ascii.replaceAll("/", "\\/")]
    : [text, json];
  return forms.map((form) => Buffer.from(form).toString("latin1"));
}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

function distinct(forms: string[]): Buffer[] {
  return [...new Set(forms)].map((form) => Buffer.from(form, "latin1"));
}
