const unitMs: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const textCharactersMax = 64;
const durationPart = /(\d+(?:\.\d+)?)(ms|[smhdw])/g;

/** Milliseconds in `500ms`, `5s`, `1h30m`, `90d` or `0`. Any other number needs its unit. */
export function parseDuration(text: string): number | undefined {
  const trimmed = text.trim();
  if (trimmed === "0") return 0;
  if (trimmed === "" || trimmed.length > textCharactersMax) return undefined;
  if (trimmed.replace(durationPart, "") !== "") return undefined;
  let total = 0;
  for (const [, amount, unit = ""] of trimmed.matchAll(durationPart)) total += Number(amount) * (unitMs[unit] ?? 0);
  const ms = Math.round(total);
  return Number.isSafeInteger(ms) ? ms : undefined;
}
