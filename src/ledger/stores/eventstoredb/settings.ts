import { readFileSync } from "node:fs";
import type { ChannelCredentialOptions, Credentials, EndPoint } from "@eventstore/db-client";
import * as z from "zod";
import { badUrl, type ServerUrl } from "../url.js";

const defaultPort = 2113;
const count = z.coerce.number().int().positive();

// The client's own parser is not used: it prints the whole URL, password included, when it meets an unknown option.
const optionsSchema = z.strictObject({
  tls: z.stringbool().default(true),
  tlsCAFile: z.string().optional(),
  tlsVerifyCert: z.literal("true").optional(),
  nodePreference: z.string().toLowerCase().pipe(z.literal("leader")).optional(),
  streamPrefix: z
    .string()
    .regex(/^\w{1,64}$/)
    .default("txco"),
  connectionName: z
    .string()
    .regex(/^[ -~]+$/)
    .default("txco"),
  maxDiscoverAttempts: count.default(3),
  discoveryInterval: count.default(100),
  gossipTimeout: count.default(1),
  keepAliveInterval: count.default(10_000),
  keepAliveTimeout: count.default(3000),
});
const optionNames = Object.keys(optionsSchema.shape);

export interface Settings {
  readonly description: string;
  readonly seeds: { discover: EndPoint } | { endpoints: EndPoint[] } | { endpoint: EndPoint };
  readonly options: z.infer<typeof optionsSchema>;
  readonly channel: ChannelCredentialOptions;
  readonly credentials: Credentials;
}

export function parseSettings(url: ServerUrl): Settings {
  const options = parseOptions(url.options);
  if (url.path !== "") throw badUrl("EventStoreDB has no databases; to share a server, use ?streamPrefix=NAME");
  if (options.tls && url.username === "") {
    throw badUrl("give USER:PASSWORD@ before the host, or add ?tls=false for a server that runs insecure");
  }
  return {
    description: url.description,
    seeds: parseSeeds(url),
    options,
    channel: { insecure: !options.tls, rootCertificate: readAuthority(options.tlsCAFile) },
    credentials: { username: url.username, password: url.password },
  };
}

function parseOptions(query: URLSearchParams): Settings["options"] {
  const canonical = (key: string): string =>
    optionNames.find((name): boolean => name.toLowerCase() === key.toLowerCase()) ?? key;
  const entries = [...query].map(([key, value]): [string, string] => [canonical(key), value]);
  const parsed = optionsSchema.safeParse(Object.fromEntries(entries));
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  if (issue?.path.length === 1) throw badUrl(`check its option ${String(issue.path[0])} (${issue.message})`);
  throw badUrl(`it has an unknown option; use ${optionNames.join(", ")}`);
}

function parseSeeds(url: ServerUrl): Settings["seeds"] {
  const endpoints = url.hosts.map(({ address, port = defaultPort }): EndPoint => ({ address, port }));
  const [first] = endpoints;
  if (first === undefined) throw badUrl("name a host");
  if (endpoints.length > 1) return { endpoints };
  return url.scheme.endsWith("+discover") ? { discover: first } : { endpoint: first };
}

function readAuthority(file: string | undefined): Buffer | undefined {
  try {
    return file === undefined ? undefined : readFileSync(file);
  } catch (error) {
    throw badUrl(`its tlsCAFile cannot be read (${(error as Error).message})`);
  }
}
