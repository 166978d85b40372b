import type { Sliced } from "../rules/index.js";
import type { StackFiles } from "./compile-stack.js";
import { contentHash } from "./content-hash.js";

export { contentHash };

/** Each path with the hash of its text, in the order of the paths. */
export function* writingManifest(files: StackFiles): Sliced<string> {
  const hashes: [string, string][] = [];
  for (const [path, text] of Object.entries(files).sort(([a], [b]) => (a < b ? -1 : 1))) {
    hashes.push([path, contentHash(text)]);
    yield;
  }
  return JSON.stringify(Object.fromEntries(hashes));
}

/** One hash for a set of stacks: that of a manifest of their manifests. */
export function* hashingStacks(stacks: Record<string, StackFiles>): Sliced<string> {
  const manifests: [string, string][] = [];
  for (const [name, files] of Object.entries(stacks)) manifests.push([name, yield* writingManifest(files)]);
  return contentHash(yield* writingManifest(Object.fromEntries(manifests)));
}
