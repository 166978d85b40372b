import { SecretBytes } from "../../keys/secret-bytes.js";

/** What the stored value may have been, given a copy that was saved, pasted, quoted or encoded on its way. */
export function leakedForms(leaked: SecretBytes): SecretBytes[] {
  const bytes = leaked.reveal();
  const isUtf16 = bytes[0] === 0xff && bytes[1] === 0xfe;
  const exact = (isUtf16 ? Buffer.from(bytes.toString("utf16le")) : bytes).toString("latin1");
  const tidy = exact.replace(/^\xef\xbb\xbf/, "").replaceAll("\r\n", "\n");
  const bare = tidy.trim().replace(/^(["'])(.*)\1$/s, "$2");
  const decoded = [
    Buffer.from(bare, "base64").toString("latin1"),
    bare.replace(/%([0-9a-f]{2})/gi, (_escape, hex: string) => String.fromCharCode(Number.parseInt(hex, 16))),
  ];
  const endings = [bare, ...decoded.map((form) => form.trim())].flatMap((form) => [form, `${form}\n`]);
  const withCrlf = endings.map((form) => form.replaceAll("\n", "\r\n"));
  const forms = new Set([bytes.toString("latin1"), tidy, ...decoded, ...endings, ...withCrlf]);
  return [...forms]
    .filter((form) => form === tidy || form.trim() !== "")
    .map((form) => new SecretBytes(Buffer.from(form, "latin1")));
}
