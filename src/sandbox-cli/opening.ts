/** An answer to `POST /v1/open`, before its fields are checked. */
interface OpenAnswer {
  ok?: unknown;
  env?: unknown;
  error?: { code?: unknown; message?: unknown };
}

/** A body that is not a JSON object counts as an empty one. A parser's error could quote a value. */
export function parseAnswer(body: Buffer): OpenAnswer {
  try {
    return JSON.parse(body.toString()) ?? {};
  } catch {
    return {};
  }
}

/** The variables of a successful opening, or undefined if the answer is anything else. */
export function openedValues({ ok, env }: OpenAnswer): Map<string, Buffer> | undefined {
  if (ok !== true || typeof env !== "object" || env === null || Array.isArray(env)) return undefined;
  const values = new Map<string, Buffer>();
  for (const [name, encoded] of Object.entries(env)) {
    const value = Buffer.from(String(encoded), "base64");
    // Node skips what is not base64, which would hand the program other bytes.
    if (value.toString("base64") !== encoded) return undefined;
    values.set(name, value);
  }
  return values;
}
