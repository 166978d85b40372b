/** One line of `allow`: a method or `ANY`, a space, and a path that is exact or ends in `/*`. */
export type AllowEntry = string;

/** `TRACE` would echo the secret, and `CONNECT` would carry requests that nobody decides. */
export const unsendableMethods: readonly string[] = ["TRACE", "CONNECT"];

/** An origin behind proxies may decode a path more than once. */
const decodingsMax = 4;

function percentDecoded(text: string): string {
  return text.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
}

/** Some servers drop what follows a `;` in a segment, or spaces after its dots, or stop at a decoded `?` or `#`. */
function leavesItsPlace(path: string): boolean {
  return /[\\\p{Cc}]|\/\/|\/\.\.?\s*(?:[/;?#]|$)/u.test(path);
}

function slashesIn(path: string): number {
  return path.split("/").length;
}

/**
 * The path with its escapes decoded, or undefined if servers could disagree on where it leads. `path` has no query.
 * An encoded slash is such a case, unless the origin is known to take them.
 */
export function decodedPath(path: string, encodedSlashes: boolean): string | undefined {
  if (!/^\/[!"$->@-~]*$/.test(path) || leavesItsPlace(path)) return undefined;
  if (!path.includes("%")) return path;
  let decoded: string;
  try {
    decoded = decodeURIComponent(path);
  } catch {
    return undefined;
  }
  let reading = decoded.normalize("NFKC");
  for (let decodings = 1; decodings <= decodingsMax; decodings += 1) {
    if (leavesItsPlace(reading) || (!encodedSlashes && slashesIn(reading) !== slashesIn(path))) return undefined;
    const next = percentDecoded(reading);
    if (next === reading) return decoded;
    reading = next;
  }
  return undefined;
}

/** Whether the entry allows this method on this path, as it is written. An entry may stand in for the request. */
export function allows(entry: AllowEntry, method: string, path: string): boolean {
  const [allowed, pattern = ""] = entry.split(" ");
  if (unsendableMethods.includes(method) || (allowed !== "ANY" && allowed !== method)) return false;
  return pattern.endsWith("/*") ? path.startsWith(pattern.slice(0, -1)) : path === pattern;
}

/** Whether `outer` allows every request that `inner` does. */
export function covers(outer: AllowEntry, inner: AllowEntry): boolean {
  const [method = "", path = ""] = inner.split(" ");
  return allows(outer, method, path);
}
