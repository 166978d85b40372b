import type { Masker } from "./masker.js";

/** Starting a scan costs far more than a short text does, so texts are first looked at this many together. */
const textsPerScan = 128;

/**
 * Masks the keys, strings and numbers of parsed JSON, so that no escape hides a value and no marker breaks the syntax.
 * The caller bounds its depth.
 */
export function maskJson<Value>(value: Value, masker: Masker): Value {
  const distinct = new Set<string>();
  replaceTexts(value, (text) => void distinct.add(text));

  const texts = [...distinct];
  const masked = new Map<string, string>();
  for (let from = 0; from < texts.length; from += textsPerScan) {
    const some = texts.slice(from, from + textsPerScan);
    const joined = some.join("\0");
    if (masker.maskText(joined) === joined) continue;
    for (const text of some) {
      const shown = masker.maskText(text);
      if (shown !== text) masked.set(text, shown);
    }
  }
  return masked.size === 0 ? value : (replaceTexts(value, (text) => masked.get(text)) as Value);
}

function replaceTexts(value: unknown, replace: (text: string) => string | undefined): unknown {
  if (typeof value === "string" || typeof value === "number") return replace(String(value)) ?? value;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => replaceTexts(item, replace));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [replace(key) ?? key, replaceTexts(item, replace)]),
  );
}
