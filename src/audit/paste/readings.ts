import { encodingsDeepMax } from "./limits.js";

// Text here is Latin-1, so that one character is one byte whatever the paste's encoding.

const escaped: Record<string, string> = { n: "\n", r: "\r", t: "\t" };

function fromHex(hex: string): string {
  return Buffer.from(hex, "hex").toString("latin1");
}

export function withoutUrlEscapes(text: string): string {
  return text.replace(/(?:%[0-9a-f]{2}){1,256}/gi, (run) => fromHex(run.replaceAll("%", "")));
}

export function withoutBackslashes(text: string): string {
  return text.replace(/(?:\\u[0-9a-f]{4}){1,256}|\\(.)/gis, (run, character: string | undefined) => {
    if (character !== undefined) return escaped[character] ?? character;
    return Buffer.from(JSON.parse(`"${run.toLowerCase()}"`)).toString("latin1");
  });
}

/** Other text may run into an encoded value, so each run is decoded from every offset at which a group could start. */
function decodedRuns(runs: readonly string[], encoding: "base64" | "hex", groupLength: number): string {
  const decoded: string[] = [];
  for (const run of new Set(runs)) {
    for (let at = 0; at < groupLength; at++) decoded.push(Buffer.from(run.slice(at), encoding).toString("latin1"));
  }
  return decoded.join("\n");
}

function base64Runs(text: string): string[] {
  const unwrapped = text.replace(/(?<=[\w+/-]{60})\r?\n[ \t]*/g, "");
  return [...new Set([text, unwrapped])]
    .flatMap((each) => each.match(/[\w+/-]+/g) ?? [])
    .filter((run) => run.length >= 8);
}

const decoders: readonly ((text: string) => string)[] = [
  withoutUrlEscapes,
  (text) => (/=[^\s&]{0,256}\+/.test(text) ? withoutUrlEscapes(text.replaceAll("+", " ")) : text),
  withoutBackslashes,
  (text) => decodedRuns(base64Runs(text), "base64", 4),
  (text) => decodedRuns(text.match(/[0-9a-f]+/gi)?.filter((run) => run.length >= 16) ?? [], "hex", 2),
];

function asUtf8(paste: Buffer): Buffer {
  const mark = paste.toString("hex", 0, 2);
  if (mark !== "fffe" && mark !== "feff") return paste;
  const units = Buffer.from(paste.subarray(2, paste.length - (paste.length % 2)));
  return Buffer.from((mark === "feff" ? units.swap16() : units).toString("utf16le"));
}

/** The pieces of `decoded` that decoding changed. The rest has been read already. */
function changedLines(text: string, decoded: string): string {
  const before = new Set(text.split("\n"));
  return decoded
    .split("\n")
    .filter((line) => !before.has(line))
    .join("\n");
}

/** The paste as it stands, and as it reads once each encoding, and each encoding inside that, is undone. */
export function* readingsOf(paste: Buffer): Generator<string> {
  for (const bytes of new Set([paste, asUtf8(paste)])) yield* readings(bytes.toString("latin1"), encodingsDeepMax);
}

function* readings(text: string, depthLeft: number, fresh = text): Generator<string> {
  yield text;
  if (depthLeft === 0) return;
  for (const decode of decoders) {
    const decoded = decode(fresh);
    if (decoded !== "" && decoded !== fresh) yield* readings(decoded, depthLeft - 1, changedLines(fresh, decoded));
  }
}
