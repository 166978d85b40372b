const wholeNumbers = new Intl.NumberFormat("en-US");
const units = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

export function figure(count: number): string {
  return wholeNumbers.format(count);
}

export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function sum(counts: readonly number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}

/** To the second. Whatever shows it must say that it is UTC. */
export function utc(time: string | number): string {
  return new Date(time).toISOString().slice(0, 19).replace("T", " ");
}

/** In the largest unit of which it holds two, or exactly one. */
export function duration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  const [name, size] = units.find(([, each]) => seconds >= 2 * each || seconds === each) ?? ["second", 1];
  return counted(Math.floor(seconds / size), name);
}

export function versionLabel({ scope, version }: { scope: string; version: number }): string {
  // A lease has no version.
  if (version === 0) return scope;
  return `v${version}${scope === "tenant" ? "" : ` of ${scope}`}`;
}

export function inWords(code: string): string {
  return code.replaceAll("_", " ");
}

/** Spells out the characters that would hide or reorder the text around them. */
export function visible(text: string): string {
  return text.replace(
    /(?![\n\r\t])[\p{Cc}\p{Bidi_Control}\u200b]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
