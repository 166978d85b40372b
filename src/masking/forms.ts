/** A shorter value's encodings would match too much unrelated output. */
export const derivedFromBytesMin = 8;
/** The last line of a PEM body can be this short. */
const lineBytesMin = 4;
/** Hex with separators takes 20 times a value's size, and programs print only keys and the like that way. */
const separatedHexBytesMax = 4096;

/** The value as text: whole, and line by line. */
export function plainForms(value: Buffer): Buffer[] {
  const bytes = value.toString("latin1");
  // A terminal turns each LF into CRLF, so that form counts for a value of any length.
  const forms = [bytes, bytes.replaceAll("\n", "\r\n")];
  if (value.length >= derivedFromBytesMin) forms.push(...tellingLines(bytes));
  for (const source of encodingSources(value)) {
    // A program that decodes the value turns bytes that are not UTF-8 into U+FFFD.
    const text = source.toString();
    // A run of backslashes or quotes has too many readings to follow, so its usual one is a form.
    const texts = /[\\"]{4}/.test(text) ? [text, JSON.stringify(text).slice(1, -1)] : [text];
    forms.push(...texts.map((form) => Buffer.from(form).toString("latin1")));
  }
  return distinct(forms);
}

export function hexForms(value: Buffer): Buffer[] {
  const forms: string[] = [];
  for (const source of encodingSources(value)) {
    const lower = source.toString("hex");
    for (const digits of [lower, lower.toUpperCase()]) {
      forms.push(digits);
      if (source.length > separatedHexBytesMax) continue;
      for (const separator of [" ", ":", "\\x"]) forms.push(digits.replace(/..(?!$)/g, `$&${separator}`));
    }
  }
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

function distinct(forms: string[]): Buffer[] {
  return [...new Set(forms)].map((form) => Buffer.from(form, "latin1"));
}
