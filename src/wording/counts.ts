/** `noun` must be one whose plural only adds an s. */
export function plural(count: number, noun: string): string {
  return count === 1 ? noun : `${noun}s`;
}

export function counted(count: number, noun: string): string {
  return `${count} ${plural(count, noun)}`;
}

/** The first names, and how many are left out: "a, b and 3 more". */
export function someOf(names: readonly string[], shownMax = 5): string {
  const rest = names.length > shownMax ? ` and ${names.length - shownMax} more` : "";
  return names.slice(0, shownMax).join(", ") + rest;
}
