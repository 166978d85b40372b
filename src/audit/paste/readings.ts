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
  for (const run of runs) {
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

/** Most of what looks like base64 or hex is not, and decodes to noise. This keeps what reads as ASCII or UTF-8. */
function legible(bytes: string): string {
  return (bytes.match(/(?:[\t\r\n -~]|[\xc2-\xf4][\x80-\xbf]{1,3}){6,65536}/g) ?? []).join("\n");
}

const unescapers: readonly ((text: string) => string)[] = [
  withoutUrlEscapes,
  (text) => (/=[^\s&=]{1,256}\+/.test(text) ? withoutUrlEscapes(text.replaceAll("+", " ")) : text),
  withoutBackslashes,
];

function asUtf8(paste: Buffer): Buffer {
  const mark = paste.toString("hex", 0, 2);
  if (mark !== "fffe" && mark !== "feff") return paste;
  const units = Buffer.from(paste.subarray(2, paste.length - (paste.length % 2)));
  return Buffer.from((mark === "feff" ? units.swap16() : units).toString("utf16le"));
}

export interface Readings {
  /** The paste, and how it reads once each encoding, and each encoding inside that, is undone. */
  readonly texts: string[];
  /** All that its base64 and hex decode to, where a value that is not text may be. */
  readonly bytes: string[];
}

export function readingsOf(paste: Buffer): Readings {
  const texts = new Set([paste, asUtf8(paste)].map((each) => each.toString("latin1")));
  const bytes: string[] = [];
  const seenRuns = new Set<string>();
  const unseen = (runs: readonly string[]): string[] => runs.filter((run) => !seenRuns.has(run) && seenRuns.add(run));
  let latest = [...texts];
  for (let depth = 0; depth < encodingsDeepMax; depth++) {
    const runs = unseen(latest.flatMap(base64Runs));
    const hexRuns = runs.flatMap((run) => run.match(/[0-9a-f]+/gi) ?? []).filter((run) => run.length >= 16);
    const decoded = [decodedRuns(runs, "base64", 4), decodedRuns(hexRuns, "hex", 2)];
    bytes.push(...decoded);
    const next = [...decoded.map(legible), ...latest.flatMap((text) => unescapers.map((undo) => undo(text)))];
    latest = next.filter((text) => !texts.has(text) && texts.add(text));
  }
  return { texts: [...texts], bytes };
}
