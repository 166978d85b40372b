import { RuleError } from "./errors.js";
import { field, isObject, type Json, type JsonObject, putField } from "./json.js";
import { arrayIndexMax, pathSegmentsMax } from "./limits.js";
import { cost, type Meter } from "./meter.js";

/** A number indexes an array, or creates one; on an object it is a plain key. */
export type Path = readonly (string | number)[];

/** Digits such as `007` stay a key, since a number would lose their spelling. */
export function segmentOf(name: string): string | number {
  return /^(0|[1-9]\d{0,14})$/.test(name) ? Number(name) : name;
}

/** Reads the dotted text that `into`, `&get` and `&set` take. */
export function parsePath(text: string): Path {
  const names = text.replace(/^\./, "").split(".", pathSegmentsMax + 1);
  if (names.length > pathSegmentsMax) throw new RuleError(`a path has over ${pathSegmentsMax} segments`);
  if (names.includes("")) throw new RuleError('a path has an empty segment; write it like "a.b"');
  return names.map(segmentOf);
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.length <= path.length && prefix.every((segment, index) => segment === path[index]);
}

export function readPath(root: Json | undefined, path: Path): Json | undefined {
  let value = root;
  for (const segment of path) {
    if (typeof value !== "object" || value === null) return undefined;
    if (Array.isArray(value)) value = typeof segment === "number" ? value[segment] : undefined;
    else value = field(value, segment);
  }
  return value;
}

function copyOf(object: JsonObject, meter: Meter): JsonObject {
  const keys = Object.keys(object);
  meter.spend(1 + keys.length * cost.field);
  const copy: JsonObject = {};
  for (const key of keys) putField(copy, key, object[key] ?? null);
  return copy;
}

/** Gives `root` with `value` at `path`, copying only the containers along the path. */
export function withValueAt(root: Json | undefined, path: Path, value: Json, meter: Meter, from = 0): Json {
  const segment = path[from];
  if (segment === undefined) return value;
  if (isObject(root)) return withField(root, path, value, meter, from);
  if (typeof segment === "string") return withField(undefined, path, value, meter, from);
  const items = Array.isArray(root) ? root : [];
  if (segment > Math.max(arrayIndexMax, items.length)) throw new RuleError(`an array index is over ${arrayIndexMax}`);
  meter.spend(1 + Math.max(segment, items.length));
  const copy = items.slice();
  while (copy.length < segment) copy.push(null);
  copy[segment] = withValueAt(items[segment], path, value, meter, from + 1);
  return copy;
}

/** Like `withValueAt`, for a root that must stay an object. */
export function withField(root: JsonObject | undefined, path: Path, value: Json, meter: Meter, from = 0): JsonObject {
  const key = path[from] ?? "";
  const copy = root ? copyOf(root, meter) : {};
  meter.spend(cost.field);
  putField(copy, key, withValueAt(root && field(root, key), path, value, meter, from + 1));
  return copy;
}

export function withoutField(root: JsonObject, path: Path, meter: Meter): JsonObject {
  const parentPath = path.slice(0, -1);
  const parent = readPath(root, parentPath);
  const key = path.at(-1) ?? "";
  if (!isObject(parent) || !Object.hasOwn(parent, key)) return root;
  const copy = copyOf(parent, meter);
  delete copy[key];
  return parentPath.length === 0 ? copy : withField(root, parentPath, copy, meter);
}

/**
 * Objects merge recursively, arrays append and anything else overwrites. A series of merges may share `copies`, so
 * that each object is copied once; the results before the last are then changed in place and must not be kept.
 */
export function merge(base: JsonObject, addition: JsonObject, meter: Meter, copies?: Set<JsonObject>): JsonObject {
  const merged = copies?.has(base) ? base : copyOf(base, meter);
  copies?.add(merged);
  for (const key of Object.keys(addition)) {
    meter.spend(cost.field);
    putField(merged, key, mergeValues(field(base, key), addition[key] ?? null, meter, copies));
  }
  return merged;
}

function mergeValues(base: Json | undefined, addition: Json, meter: Meter, copies?: Set<JsonObject>): Json {
  if (isObject(base) && isObject(addition)) return merge(base, addition, meter, copies);
  if (!Array.isArray(base) || !Array.isArray(addition)) return addition;
  meter.spend(base.length + addition.length);
  return base.concat(addition);
}
