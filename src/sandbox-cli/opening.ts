/** An answer to `POST /v1/open`, before its fields are checked. */
interface OpenAnswer {
  ok?: unknown;
  env?: unknown;
  plain?: unknown;
  files?: unknown;
  dotenv?: unknown;
  expiring?: unknown;
  /** Of an approval, in the answer to a wait. */
  state?: unknown;
  error?: { code?: unknown; message?: unknown; approval?: unknown };
}

/** A body that is not a JSON object counts as an empty one. A parser's error could quote a value. */
export function parseAnswer(body: Buffer): OpenAnswer {
  try {
    return JSON.parse(body.toString()) ?? {};
  } catch {
    return {};
  }
}

/** What an opening hands over. */
export interface Opening {
  readonly env: Map<string, Buffer>;
  /** By path, as the sandbox declares it. */
  readonly files: Map<string, Buffer>;
  /** All of it that has to be masked. */
  readonly secrets: readonly Buffer[];
  /** The paths of the files that a renewal of the grant does not extend, such as an identity token. */
  readonly expiring?: readonly string[];
}

export const nothingOpened: Opening = { env: new Map(), files: new Map(), secrets: [] };

/** Undefined if the answer is anything but a successful opening. */
export function openingIn(answer: OpenAnswer): Opening | undefined {
  const env = answer.ok === true ? decoded(answer.env) : undefined;
  const files = decoded(answer.files ?? {});
  if (env === undefined || files === undefined) return undefined;
  const secrets = [...allBut(answer.plain, env), ...allBut(answer.dotenv, files)];
  const { expiring } = answer;
  return {
    env,
    files,
    secrets,
    ...(Array.isArray(expiring) && { expiring: expiring.filter((path) => files.has(path)) }),
  };
}

function allBut(names: unknown, values: ReadonlyMap<string, Buffer>): Buffer[] {
  const excepted = new Set(Array.isArray(names) ? names : []);
  return [...values].flatMap(([name, value]) => (excepted.has(name) ? [] : [value]));
}

function decoded(record: unknown): Map<string, Buffer> | undefined {
  if (typeof record !== "object" || record === null || Array.isArray(record)) return undefined;
  const values = new Map<string, Buffer>();
  for (const [name, encoded] of Object.entries(record)) {
    const value = Buffer.from(String(encoded), "base64");
    // Node skips what is not base64, which would hand the program other bytes.
    if (value.toString("base64") !== encoded) return undefined;
    values.set(name, value);
  }
  return values;
}
