import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

/** Whether `path` is `folder`, or lies below it. Both are absolute. */
export function contains(folder: string, path: string): boolean {
  return folder === "/" || `${path}/`.startsWith(`${folder}/`);
}

/** Follows the links of a path as far as it exists. */
export function realPath(path: string): string {
  const absolute = resolve(path);
  try {
    return realpathSync.native(absolute);
  } catch {
    return join(realPath(dirname(absolute)), basename(absolute));
  }
}
