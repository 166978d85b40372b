/** The keys of either side of a change, in order. */
export function keysOf(one: ReadonlyMap<string, unknown>, other: ReadonlyMap<string, unknown>): string[] {
  return [...new Set([...one.keys(), ...other.keys()])].sort();
}

/** The first paths, and a word if there are others. */
export function somePaths(paths: readonly string[], shownMax: number): string {
  return paths.slice(0, shownMax).join(", ") + (paths.length > shownMax ? ", and more" : "");
}
