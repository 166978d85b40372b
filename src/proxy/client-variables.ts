import { copyFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { isLoopback } from "../stacks/network/network-shape.js";
import { packageFile } from "../system/package-file.js";
import type { OriginView } from "./wire.js";

const placeholder = "txco-placeholder";

/** Each replaces its client's roots, so its file holds those that the client would have trusted as well. */
const bundleVariables = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE"];
const systemBundles = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

type Variables = Readonly<Record<string, string | undefined>>;

export interface ClientSetting {
  readonly origins: readonly OriginView[];
  readonly proxyUrl: string;
  baseUrlOf(origin: string): string;
  /** The run's CA, if any origin needs one. */
  readonly certificate: string | undefined;
  /** Where the files go that the variables name. */
  readonly folder: string;
  /** What the work would have without a network. */
  readonly inherited: Variables;
}

function trustVariables({ certificate, folder, inherited }: ClientSetting): Record<string, string> {
  if (certificate === undefined) return {};
  const written = new Map<string | undefined, string>();
  const bundleWith = (...candidates: (string | undefined)[]): string => {
    const roots = candidates.find((file) => file && existsSync(file));
    if (written.has(roots)) return written.get(roots) ?? "";
    const file = join(folder, `bundle-${written.size + 1}.pem`);
    writeFileSync(
      file,
      certificate + (roots === undefined ? rootCertificates.join("\n") : readFileSync(roots, "utf8")),
    );
    written.set(roots, file);
    return file;
  };
  const bundles = bundleVariables.map((name) => [
    name,
    bundleWith(inherited[name], inherited.SSL_CERT_FILE, ...systemBundles),
  ]);

  // Node adds these to its own roots.
  const { NODE_EXTRA_CA_CERTS: extra = "" } = inherited;
  writeFileSync(join(folder, "ca.pem"), certificate + (existsSync(extra) ? readFileSync(extra, "utf8") : ""));
  return { ...Object.fromEntries(bundles), NODE_EXTRA_CA_CERTS: join(folder, "ca.pem") };
}

function nodeVariables({ origins, folder, inherited }: ClientSetting): Record<string, string> {
  const preload = join(folder, "node-preload.cjs");
  copyFileSync(packageFile("dist/proxy/node-preload.cjs"), preload);
  return {
    NODE_USE_ENV_PROXY: "1",
    NODE_OPTIONS: `--require ${JSON.stringify(preload)} ${inherited.NODE_OPTIONS ?? ""}`.trim(),
    TXCO_ORIGINS: [...new Set(origins.map(({ origin }) => origin))].join(" "),
  };
}

/** What leads unmodified clients to the gateway. It writes the files that the variables name. */
export function clientVariables(setting: ClientSetting): Record<string, string> {
  const { origins, proxyUrl } = setting;
  const bypassed = origins.some(({ origin }) => isLoopback(new URL(origin))) ? "" : "localhost,127.0.0.1,::1";
  const variables: Record<string, string> = { ...trustVariables(setting), ...nodeVariables(setting) };
  // Clients disagree on the case of these.
  for (const [name, value] of Object.entries({ https_proxy: proxyUrl, http_proxy: proxyUrl, no_proxy: bypassed })) {
    variables[name] = value;
    variables[name.toUpperCase()] = value;
  }
  // Where two sandboxes set one variable, the first counts.
  for (const { origin, placeholder: standIn, base_url, base_path = "" } of origins.toReversed()) {
    if (standIn !== undefined) variables[standIn] = placeholder;
    if (base_url !== undefined) variables[base_url] = setting.baseUrlOf(origin) + base_path;
  }
  return variables;
}

/** `env` under a gateway that did not inherit it. */
export function withNetwork(
  env: Record<string, string>,
  variables: Record<string, string> = {},
): Record<string, string> {
  const nodeOptions = [variables.NODE_OPTIONS, env.NODE_OPTIONS].filter(Boolean).join(" ");
  return { ...env, ...variables, ...(nodeOptions && { NODE_OPTIONS: nodeOptions }) };
}
