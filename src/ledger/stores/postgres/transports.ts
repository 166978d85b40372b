import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import * as z from "zod";
import { badUrl, type ServerUrl } from "../url.js";

/** One way to reach the server. */
export interface Transport {
  /** What the server's certificate must pass: the authority and the host's name, the authority, or nothing. */
  readonly check: "full" | "authority" | "none" | "plain text";
  /** The server must also prove that it knows the password, and that nobody is in between. */
  readonly channelBinding?: true;
}

/** The URL's options that are decided here. `pg` must not see them, since it gives them other meanings. */
export const tlsOptionNames = /^(ssl(mode|rootcert|cert|key|password|crl|negotiation)?|uselibpqcompat)$/;

const sslMode = z.enum(["disable", "allow", "prefer", "require", "verify-ca", "verify-full", "no-verify"]);
type SslMode = z.infer<typeof sslMode>;

const modeBySslOption = new Map<string | null, SslMode>([
  ["true", "verify-full"],
  ["1", "verify-full"],
  ["false", "disable"],
  ["0", "disable"],
  ["no-verify", "no-verify"],
]);

const loopbackHost = /^(localhost|127(\.\d+){3}|\[?::1\]?)$/i;
/** The names and addresses that no public authority may certify. */
const privateHost =
  /^([\w-]+|.+\.(local|localhost|internal|svc|home\.arpa)|(10\.\d+|192\.168|172\.(1[6-9]|2\d|3[01]))(\.\d+){2}|\[?f[cd]\w\w:.*\]?)$/i;

const full: Transport = { check: "full" };
const unchecked: Transport = { check: "none" };
const plain: Transport = { check: "plain text" };

/** The transports that the URL and the `PG*` variables allow, in the order to try them. */
export function transportsOf(url: ServerUrl): Transport[] {
  const host = url.options.get("host") || decodeURIComponent(url.hosts[0]?.address ?? "");
  if (host.startsWith("/")) return [plain];
  const mode = modeOf(url);
  const root = fileOf(url, "sslrootcert", "root.crt");
  if (mode === "disable") return [plain];
  if (mode === "no-verify") return [unchecked];
  if (mode === "verify-full" || root === "system" || (mode === "verify-ca" && root === undefined)) return [full];
  if (mode === undefined) return [unchecked, plain];

  const weaker: Transport = root === undefined ? unchecked : { check: "authority" };
  const optional = mode === "allow" || mode === "prefer";
  if (mode === "allow" && !url.options.has("sslmode")) return [plain, weaker];
  if (url.options.get("uselibpqcompat") === "true") return optional ? [weaker, plain] : [weaker];
  // To `pg` these modes all mean verify-full, and URLs rely on that. Where a known authority could vouch for the host,
  // a certificate that fails the check is as likely an impostor's as a private one.
  const local = loopbackHost.test(host);
  const uncertifiable = privateHost.test(host) && !process.env.NODE_EXTRA_CA_CERTS;
  if (root === undefined && !local && !uncertifiable) return [full];
  // libpq's weaker checks need another proof of who the server is. Plain text has none, and stays on the machine.
  const plainWillDo = optional && root === undefined && local;
  return [full, { ...weaker, channelBinding: true }, ...(plainWillDo ? [plain] : [])];
}

/** Reads the certificates and keys as they are now. */
export function tlsOptionsOf(
  url: ServerUrl,
  { check }: Transport,
  anonymous: boolean = false,
): ConnectionOptions | false {
  if (check === "plain text") return false;
  const read = (option: string, usualName: string): Buffer | undefined => {
    const file = fileOf(url, option, usualName);
    try {
      return file === undefined || file === "system" ? undefined : readFileSync(file);
    } catch (error) {
      throw badUrl(`its ${option} (or ${variableOf(option)}) cannot be read (${(error as Error).message})`);
    }
  };
  const identity = anonymous
    ? {}
    : {
        cert: read("sslcert", "postgresql.crt"),
        key: read("sslkey", "postgresql.key"),
        passphrase: url.options.get("sslpassword") ?? undefined,
      };
  if (check === "none") return { ...identity, rejectUnauthorized: false };
  return {
    ...identity,
    ca: read("sslrootcert", "root.crt"),
    crl: read("sslcrl", "root.crl"),
    ...(check === "authority" && { checkServerIdentity: (): undefined => undefined }),
  };
}

function modeOf({ options }: ServerUrl): SslMode | undefined {
  const namesTls =
    ["sslrootcert", "sslcert", "sslkey"].some((option): boolean => Boolean(options.get(option))) ||
    options.get("sslnegotiation") === "direct";
  const given =
    options.get("sslmode") ||
    (namesTls ? "verify-full" : modeBySslOption.get(options.get("ssl"))) ||
    process.env.PGSSLMODE;
  if (!given) return undefined;
  const parsed = sslMode.safeParse(given);
  if (!parsed.success) throw badUrl(`its sslmode (or PGSSLMODE) must be one of ${sslMode.options.join(", ")}`);
  return parsed.data;
}

function fileOf({ options }: ServerUrl, option: string, usualName: string): string | undefined {
  const usual = join(homedir(), ".postgresql", usualName);
  return options.get(option) || process.env[variableOf(option)] || (existsSync(usual) ? usual : undefined);
}

function variableOf(option: string): string {
  return `PG${option.toUpperCase()}`;
}
