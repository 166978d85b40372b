import type { Opened } from "../../commands/grants/opening.js";
import type { SealedRef } from "../../events/fields.js";
import { maskedVariablesOf } from "../../events/names.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { dotenvFile } from "./dotenv-file.js";

/** What an opening hands over. Files are keyed by their paths, as declared. */
export interface Released {
  readonly status: "released";
  readonly env: ReadonlyMap<string, SecretBytes>;
  /** Plain settings, which are not masked. */
  readonly values: ReadonlyMap<string, Buffer>;
  readonly files: ReadonlyMap<string, SecretBytes>;
  /** These repeat `env` and `values`, so they are not masked as a whole. */
  readonly dotenv: ReadonlyMap<string, SecretBytes>;
  /** The files that hold a lease which a renewal does not extend. */
  readonly expiring: readonly string[];
}

export const nothingReleased: Released = {
  status: "released",
  env: new Map(),
  values: new Map(),
  files: new Map(),
  dotenv: new Map(),
  expiring: [],
};

/** Throws a `VariableError` if a dotenv file cannot hold one of its variables. */
export function releasedIn(opened: Opened, read: (value: SealedRef) => SecretBytes): Released {
  const env = new Map(opened.variables.map(({ variable, value }) => [variable, read(value)]));
  const files = new Map(opened.files.map(({ path, value }) => [path, read(value)]));
  const values = new Map<string, Buffer>();
  const dotenv = new Map<string, SecretBytes>();
  for (const sandbox of opened.sandboxes) {
    const plain = (sandbox.values ?? []).map(({ variable, value }) => [variable, Buffer.from(value)] as const);
    for (const [variable, value] of plain) values.set(variable, value);
    if (sandbox.dotenv === undefined) continue;
    const own = new Set(maskedVariablesOf(sandbox));
    const secret = revealed(env).filter(([variable]) => own.has(variable));
    dotenv.set(sandbox.dotenv, new SecretBytes(dotenvFile([...secret, ...plain])));
  }
  const expiring = opened.files.flatMap(({ path, expiring }) => (expiring ? path : []));
  return { status: "released", env, values, files, dotenv, expiring };
}

/** All of an opening that has to be masked. */
export function secretsIn({ env, files }: Released): SecretBytes[] {
  return [...env.values(), ...files.values()];
}

export function revealed(values: Iterable<readonly [string, SecretBytes]>): [string, Buffer][] {
  return [...values].map(([name, value]) => [name, value.reveal()]);
}
