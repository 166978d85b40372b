import type { StackFiles } from "./compile-stack.js";
import { contentHash } from "./content-hash.js";

export { contentHash };

/** Each path with the hash of its text, in the order of the paths. */
export function manifestOf(files: StackFiles): string {
  const sorted = Object.entries(files).sort(([a], [b]) => (a < b ? -1 : 1));
  return JSON.stringify(Object.fromEntries(sorted.map(([path, text]) => [path, contentHash(text)])));
}

/** One hash for a set of stacks: that of a manifest of their manifests. */
export function stacksHash(stacks: Record<string, StackFiles>): string {
  const manifests = Object.entries(stacks).map(([name, files]) => [name, manifestOf(files)]);
  return contentHash(manifestOf(Object.fromEntries(manifests)));
}
