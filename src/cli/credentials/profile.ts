import { readFileSync } from "node:fs";
import { chmod, mkdir, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import * as z from "zod/mini";
import { ApiError } from "../../client/transport.js";
import { commandLine } from "../io/command-line.js";
import { usageError } from "../io/errors.js";
import type { Credential } from "./credential.js";

// Lazy, since a job with a token of its own starts sooner without it.
const login = z.lazy(() =>
  z.object({
    url: z.url(),
    tenant: z.string(),
    issuer: z.string(),
    ca_file: z.optional(z.string()),
    credential: z.string(),
    token: z.string().check(z.regex(/^\w+$/)),
    expires_at: z.iso.datetime(),
  }),
);

/** What `txco login` got from one tenant of one chassis. */
export type Login = z.infer<typeof login>;

/** The newest comes first. */
const profile = z.object({ logins: z.array(login) });

export function profilePath(): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "txco", "profile.json");
}

/** One spelling for each address, so that a slash at the end or a capital in the host makes no other of it. */
export function canonicalUrl(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/+$/, "");
}

function readLogins(): Login[] {
  try {
    return profile.parse(JSON.parse(readFileSync(profilePath(), "utf8"))).logins;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    // A service's account often has no home, or another user's.
    if (code === "ENOENT" || code === "ENOTDIR" || code === "EACCES") return [];
    throw usageError(`${profilePath()} is damaged; delete it, and run: txco login URL`);
  }
}

/** The newest login that fits. It is only ever found by its own address, so its token goes to no other. */
export function findLogin({
  url,
  tenant,
}: {
  url?: string | undefined;
  tenant?: string | undefined;
}): Login | undefined {
  const address = url && canonicalUrl(url);
  return readLogins().find((each) => each.url === (address ?? each.url) && each.tenant === (tenant ?? each.tenant));
}

function othersThan({ url, tenant }: Login): Login[] {
  return readLogins().filter((each) => each.url !== url || each.tenant !== tenant);
}

async function writeLogins(logins: Login[]): Promise<void> {
  const path = profilePath();
  if (logins.length === 0) return rm(path, { force: true });
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await chmod(dirname(path), 0o700);
  // Every command reads this file, and few write it.
  const { default: writeFileAtomic } = await import("write-file-atomic");
  await writeFileAtomic(path, `${JSON.stringify({ logins }, null, 2)}\n`, { mode: 0o600 });
}

export function saveLogin(saved: Login): Promise<void> {
  return writeLogins([login.parse(saved), ...othersThan(saved)]);
}

export function forgetLogin(forgotten: Login): Promise<void> {
  return writeLogins(othersThan(forgotten));
}

export function hasExpired({ expires_at }: Login): boolean {
  return Date.parse(expires_at) <= Date.now();
}

export function loginCredential(first: Login): Credential {
  let current = first;
  return {
    source: profilePath(),
    advice: "if your sign-in ends then, run `txco login` in another terminal, and this run goes on",
    secrets: () => [first.token, current.token],
    async token() {
      if (!hasExpired(current)) return current.token;
      const again = commandLine({ client: current }, ["login", current.url]);
      throw new ApiError("unauthorized", `your sign-in expired at ${current.expires_at}; run: ${again}`, 401);
    },
    /** Only a person can sign in again. If they have, from another terminal, it is in the profile. */
    async extendPast(instant) {
      const newest = Date.parse(current.expires_at) > instant ? undefined : findLogin(current);
      if (newest === undefined || newest.token === current.token) return false;
      current = newest;
      return true;
    },
  };
}
