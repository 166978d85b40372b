import type { JsonObject } from "./json.js";
import { type Path, startsWith } from "./paths.js";

/** The key behind `@`. */
export const reservedKey = "_txc";
export const bootStack = "_sys/boot";
export const routeOp = "txco://route";

export const haltPath: Path = [reservedKey, "halt"];
export const gotoPath: Path = [reservedKey, "goto"];
export const routePath: Path = [reservedKey, "route"];
export const verdictPath: Path = [reservedKey, "grant", "res"];

const writableAnywhere = [[reservedKey, "web", "res"], verdictPath, gotoPath, haltPath];

/**
 * The parts of a write to `path` that take effect, as paths below it. That is the whole value (`[[]]`), nothing (`[]`)
 * or, for a parent such as `@grant`, its writable fields.
 */
export function writableParts(path: Path, stack: string): Path[] {
  const writable = stack === bootStack ? [...writableAnywhere, routePath] : writableAnywhere;
  if (path[0] !== reservedKey || writable.some((allowed) => startsWith(path, allowed))) return [[]];
  return writable.filter((allowed) => startsWith(allowed, path)).map((allowed) => allowed.slice(path.length));
}

/** Whether the run itself carries out this op. The boot stack's two do nothing, and exist for stacks that name them. */
export function isBuiltInOp(target: string, stack: string): boolean {
  if (target === "txco://noop" || target === routeOp) return true;
  return stack === bootStack && (target === "txco://detect-tenant" || target === "txco://static");
}

export function withoutReservedFields(outside: JsonObject): JsonObject {
  const { [reservedKey]: _dropped, ...rest } = outside;
  return rest;
}
