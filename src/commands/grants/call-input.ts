import { isObject, type JsonObject, type Path, putField, readPath, startsWith } from "../../rules/index.js";

const inputPath: Path = ["_txc", "grant", "input"];

/** The part of a capability's input that a rule gets by reading `path` in the envelope. The empty path is all of it. */
export function inputPartAt(path: Path): Path | undefined {
  if (startsWith(inputPath, path)) return [];
  return startsWith(path, inputPath) ? path.slice(inputPath.length) : undefined;
}

const httpPath: Path = ["_txc", "grant", "http", "path"];

/** The same for a request through the network, whose input is `{path}`. */
export function httpPartAt(path: Path): Path | undefined {
  return startsWith(httpPath, path) || startsWith(path, httpPath) ? ["path"] : undefined;
}

export function isAmong(part: Path, parts: readonly Path[]): boolean {
  return parts.some((outer) => startsWith(part, outer));
}

/** As much of `input` as reads the same at these paths. An array that is kept in part becomes an object of its indexes. */
export function partsOf(input: JsonObject, parts: readonly Path[]): JsonObject {
  if (isAmong([], parts)) return input;
  const kept: JsonObject = {};
  for (const part of parts) {
    const value = readPath(input, part);
    const within = parts.some((outer) => outer.length < part.length && startsWith(part, outer));
    if (value === undefined || within) continue;
    let parent = kept;
    for (const segment of part.slice(0, -1)) {
      const found = readPath(parent, [segment]);
      const child = isObject(found) ? found : {};
      putField(parent, segment, child);
      parent = child;
    }
    putField(parent, part.at(-1) ?? "", value);
  }
  return kept;
}
