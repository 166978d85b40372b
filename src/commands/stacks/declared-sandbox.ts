import assert from "node:assert";
import { LRUCache } from "lru-cache";
import type { Sandbox } from "../../events/names.js";
import { storedFile } from "../../projections/stacks.js";
import type { State } from "../../projections/state.js";
import { type DeclaredSandbox, readSandbox, type SandboxFile } from "../../stacks/sandbox-file.js";

const cachedCharsMax = 16 * 1024 * 1024;

// It is keyed by the content's hash, so it changes no answer.
const parsedFiles = new LRUCache<string, SandboxFile>({ max: 4096, maxSize: cachedCharsMax });

/** A run grant's sandbox, whole, as it stood at the mint: what was copied, and what the mint named by its hash. */
export function declaredSandbox(state: State, sandbox: Sandbox): DeclaredSandbox {
  const { hash } = sandbox;
  if (hash === undefined) return sandbox;
  let parsed = parsedFiles.get(hash);
  if (parsed === undefined) {
    parsed = readSandbox(sandbox.name, storedFile(state, hash)).value;
    assert(parsed, "a mint names only a file that compiles");
    parsedFiles.set(hash, parsed, { size: JSON.stringify(parsed).length });
  }
  return { ...parsed, ...sandbox };
}
