import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import * as z from "zod/mini";
import { CliError, unreachableExit, usageError } from "../io/errors.js";

const idTokenBytesMax = 64 * 1024;

/** Where a workload's OIDC token comes from. */
export interface IdTokenSource {
  readonly name: string;
  /** The newest that it has. */
  read(): Promise<string>;
  /** What gets anyone another token, and the variables that hold it. */
  readonly key?: { readonly secret: string; readonly variables: RegExp };
}

/** `url` is the chassis's, as the user gave it. An audience that a server named could be another service's. */
export function idTokenSource(env: NodeJS.ProcessEnv, url: string): IdTokenSource | undefined {
  const { TXCO_ID_TOKEN: given, TXCO_ID_TOKEN_FILE: file } = env;
  const { ACTIONS_ID_TOKEN_REQUEST_URL: address, ACTIONS_ID_TOKEN_REQUEST_TOKEN: secret } = env;
  if (given?.trim()) return checked("TXCO_ID_TOKEN", async () => given);
  if (file) return checked("TXCO_ID_TOKEN_FILE", () => fromFile(file));
  if (!address || !secret) return undefined;
  const source = checked("GitHub Actions", () => fromGitHub(address, secret, env.TXCO_ID_AUDIENCE || url));
  return { ...source, key: { secret, variables: /^ACTIONS_ID_TOKEN_REQUEST_(URL|TOKEN)$/ } };
}

/** Anything else may be some other secret, and is sent nowhere. */
function checked(name: string, readText: () => Promise<string>): IdTokenSource {
  const read = async (): Promise<string> => {
    const token = (await readText()).trim();
    if (/^[\w-]+\.[\w-]+\.[\w-]+$/.test(token)) return token;
    const cure = token.startsWith("txco_")
      ? "a txco credential goes in TXCO_TOKEN"
      : "it has three parts, with dots between";
    throw usageError(`${name} did not give an ID token (a JWT); ${cure}`);
  };
  return { name, read };
}

async function fromFile(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: idTokenBytesMax })).catch(
    ({ code }: NodeJS.ErrnoException) => {
      // The path is left out, in case the token itself was put there.
      throw usageError(`TXCO_ID_TOKEN_FILE must be the path of a file that can be read (${code})`);
    },
  );
  if (bytes.length > idTokenBytesMax) throw usageError("TXCO_ID_TOKEN_FILE names a file of more than 64 KiB");
  return bytes.toString();
}

async function fromGitHub(address: string, secret: string, audience: string): Promise<string> {
  const { webFetch } = await import("./web-fetch.js");
  try {
    const url = new URL(address);
    url.searchParams.set("audience", audience);
    const response = await webFetch(url.href, { headers: { authorization: `Bearer ${secret}` } });
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    const answer = z.object({ value: z.string() }).safeParse(await response.json().catch(() => undefined));
    if (!answer.success) throw new Error("its answer holds none");
    return answer.data.value;
  } catch (error) {
    const next = "the job needs `permissions: id-token: write`";
    const message = `GitHub Actions gave no ID token (${(error as Error).message}); ${next}`;
    throw new CliError("no_id_token", message, unreachableExit);
  }
}
