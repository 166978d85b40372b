import * as z from "zod";
import { stackName } from "../events/names.js";
import { isSafeUrl } from "../stacks/safe-url.js";
import { parseDuration } from "../system/time.js";

const durationMsMax = 10 * 60_000;

function wholeNumber(max: number): z.ZodCoercedNumber<unknown> {
  const error = `must be a whole number from 1 to ${max}`;
  return z.coerce.number({ error }).int({ error }).min(1, { error }).max(max, { error });
}

function duration(minMs: number): z.ZodType<number, string> {
  const error = `must be a duration of at most 10m, such as 5s or 250ms${minMs === 0 ? ", or 0" : ""}`;
  return z
    .string()
    .transform(parseDuration)
    .pipe(z.number({ error }).min(minMs, { error }).max(durationMsMax, { error }));
}

export const address = z
  .string()
  .regex(/^(\[[0-9a-fA-F:.]+\]|[^\s:]*):\d{1,5}$/, { error: "must be HOST:PORT, such as 127.0.0.1:8081" })
  .transform((text) => {
    const colon = text.lastIndexOf(":");
    return { host: text.slice(0, colon).replace(/^\[|\]$/g, "") || "127.0.0.1", port: Number(text.slice(colon + 1)) };
  })
  .refine(({ port }) => port <= 65_535, { error: "must have a port of at most 65535" });
export type Address = z.infer<typeof address>;

const cidr = z.union([z.cidrv4(), z.cidrv6(), z.ipv4(), z.ipv6()]);

/** A flag that may be repeated, or hold a list with commas or spaces. */
const cidrs = z
  .union([z.string(), z.array(z.string())])
  .transform((given) => [given].flat().flatMap((text) => text.match(/[^\s,]+/g) ?? []))
  .refine((all) => all.every((text) => cidr.safeParse(text).success), {
    error: "must be ranges of addresses, such as 10.0.0.0/8 or fd00::/8",
  });

/** Verifiers compare an issuer letter for letter, so it is kept in one form. */
const issuerUrl = z
  .string()
  .refine(isSafeUrl, {
    abort: true,
    error: "must start with https:// and hold no password; http:// is for loopback only",
  })
  .refine((text) => !/[?#]/.test(text), { error: "must have no query or fragment" })
  .transform((text) => new URL(text).href.replace(/\/+$/, ""))
  .refine((url) => !/\/v1\/issuers(\/|$)/.test(url), {
    error: "must leave out /v1/issuers/TENANT, which is added to it",
  });

const onOrOff = z.union([z.boolean(), z.stringbool()], { error: "must be true or false" }).default(false);

/** Each setting is the flag of the same name, in kebab case. `value` names its argument; a switch has none. */
export const settingFields = {
  store: z
    .string()
    .optional()
    .meta({ value: "URL", description: "where the ledgers are (default: ledger.db in --data)" }),
  secretMasterKey: z
    .string()
    .optional()
    .meta({ value: "FILE", description: "the master key (default: master.key in --data)" }),
  masterKeyCommand: z
    .string()
    .regex(/\S/, { error: "must not be empty" })
    .optional()
    .meta({ value: "COMMAND", description: "a shell command that prints the master key, in place of a file" }),
  masterKeyTimeout: duration(1)
    .optional()
    .meta({ value: "DURATION", description: "the time limit on that command (default: 30s)" }),
  adminAddr: address
    .prefault("127.0.0.1:8081")
    .meta({ value: "HOST:PORT", description: "the admin listener (default: 127.0.0.1:8081)" }),
  webAddr: address
    .prefault("127.0.0.1:8080")
    .meta({ value: "HOST:PORT", description: "the web listener (default: 127.0.0.1:8080)" }),
  tlsCert: z
    .string()
    .optional()
    .meta({ value: "FILE", description: "serve both listeners over TLS with this PEM certificate" }),
  tlsKey: z.string().optional().meta({ value: "FILE", description: "the certificate's PEM key" }),
  grant: onOrOff.meta({ description: "listen on the grant socket, so that workspace commands can run `txco sandbox`" }),
  grantSocket: z
    .string()
    .optional()
    .meta({ value: "PATH", description: "the grant socket, at most 100 bytes (default: in the temp folder)" }),
  allowLocalWorkspace: onOrOff.meta({ description: "let rules run commands on this machine, as this user" }),
  allowIsolatedWorkspace: onOrOff.meta({
    description: "let rules run commands on this machine, each isolated by bubblewrap",
  }),
  allowEgress: cidrs.default([]).meta({
    value: "CIDR",
    repeats: true,
    description: "private addresses that an operator's files may make the chassis dial (repeatable; default: none)",
  }),
  consoleUrl: z
    .url({ protocol: /^https?$/, error: "must be an address such as https://txco.example.com" })
    .transform((text) => new URL(text).origin)
    .optional()
    .meta({
      value: "URL",
      description: "where people reach the admin listener, for links in Slack (default: its own address)",
    }),
  webStack: stackName
    .optional()
    .meta({ value: "NAME", description: "the stack that answers web requests when _sys/boot routes none" }),
  webTraceMax: wholeNumber(100_000_000)
    .default(10_000)
    .meta({ value: "N", description: "web runs recorded in an hour, for each tenant (default: 10000)" }),
  parentUrl: z
    .url({ protocol: /^https?$/ })
    .optional()
    .meta({ value: "URL", description: "the web listener of the chassis that answers cap:// calls" }),
  issuerUrl: issuerUrl
    .optional()
    .meta({ value: "URL", description: "issue identity tokens, whose keys verifiers find under this address" }),
  runGrantTtlDefault: wholeNumber(86_400)
    .optional()
    .meta({ value: "SECONDS", description: "a run grant's life when a mint gives no ttl (default: 600)" }),
  runGrantTtlMax: wholeNumber(86_400)
    .default(3600)
    .meta({ value: "SECONDS", description: "the ceiling on ttl, at most 86400 (default: 3600)" }),
  runGrantBudgetDefault: wholeNumber(1_000_000)
    .optional()
    .meta({ value: "N", description: "a run grant's budget when a mint gives none (default: 50)" }),
  runGrantBudgetMax: wholeNumber(1_000_000)
    .default(1000)
    .meta({ value: "N", description: "the ceiling on budget, at most 1000000 (default: 1000)" }),
  liveGrantsMax: wholeNumber(100_000_000)
    .default(1_000_000)
    .meta({ value: "N", description: "the live run grants that one credential may have minted (default: 1000000)" }),
  credentialRate: wholeNumber(100_000_000)
    .default(20_000)
    .meta({ value: "N", description: "requests a second from one credential (default: 20000)" }),
  grantRate: wholeNumber(100_000_000)
    .default(50_000)
    .meta({ value: "N", description: "requests a second under one run grant (default: 50000)" }),
  addressRate: wholeNumber(100_000_000)
    .default(20_000)
    .meta({ value: "N", description: "anonymous requests a second from one address, to one route (default: 20000)" }),
  grantDecideTimeout: duration(1)
    .prefault("5s")
    .meta({ value: "DURATION", description: "the time limit on _grant rules, for each request (default: 5s)" }),
  grantRefusalWindow: duration(0)
    .prefault("5s")
    .meta({ value: "DURATION", description: "repeat a refusal this long without deciding again, or 0 (default: 5s)" }),
  tenantIdleTimeout: duration(0).prefault("1m").meta({
    value: "DURATION",
    description: "close a tenant that no caller has used for this long, until it is needed (default: 1m)",
  }),
  networkIdleTimeout: duration(1).prefault("10m").meta({
    value: "DURATION",
    description: "cut a request through the network that is silent this long (default: 10m)",
  }),
  logLevel: z
    .enum(["debug", "info", "warn", "error", "silent"])
    .default("info")
    .meta({ value: "LEVEL", description: "debug, info, warn, error or silent (default: info)" }),
};

export const settingsSchema = z
  .object({ data: z.string().optional(), ...settingFields })
  .transform((given) => ({
    ...given,
    // A lowered ceiling lowers the built-in default with it.
    runGrantTtlDefault: given.runGrantTtlDefault ?? Math.min(600, given.runGrantTtlMax),
    runGrantBudgetDefault: given.runGrantBudgetDefault ?? Math.min(50, given.runGrantBudgetMax),
  }))
  .refine((settings) => settings.runGrantTtlDefault <= settings.runGrantTtlMax, {
    path: ["runGrantTtlDefault"],
    error: "must not be above --run-grant-ttl-max",
  })
  .refine((settings) => settings.runGrantBudgetDefault <= settings.runGrantBudgetMax, {
    path: ["runGrantBudgetDefault"],
    error: "must not be above --run-grant-budget-max",
  })
  .refine((settings) => settings.secretMasterKey === undefined || settings.masterKeyCommand === undefined, {
    error: "give --secret-master-key or --master-key-command, not both",
  })
  .refine((settings) => (settings.tlsCert === undefined) === (settings.tlsKey === undefined), {
    error: "--tls-cert and --tls-key go together",
  });

export type Settings = z.infer<typeof settingsSchema>;
