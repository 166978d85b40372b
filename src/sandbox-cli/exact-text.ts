// Variables and arguments are bytes, which need not be UTF-8. In exact text, such a value has each byte above 127 as
// a lone surrogate. No UTF-8 decodes to one, and JSON carries it.

const loneSurrogate = /[\udc80-\udcff]/u;

export function exactText(bytes: Buffer): string {
  const text = bytes.toString();
  if (Buffer.from(text).equals(bytes)) return text;
  return bytes.toString("latin1").replace(/[\x80-\xff]/g, (byte) => String.fromCharCode(0xdc00 + byte.charCodeAt(0)));
}

export function isUtf8Text(text: string): boolean {
  return !loneSurrogate.test(text);
}

export function exactBytes(text: string): Buffer {
  return Buffer.from(text, isUtf8Text(text) ? "utf8" : "latin1");
}
