import { BlockList, isIP } from "node:net";

/** A URL's host as a socket takes it: an IPv6 address loses its brackets. */
export function bareHost({ hostname }: URL): string {
  return hostname.replace(/^\[|]$/g, "");
}

/**
 * The proxy that curl would use for `target`, but that loopback is always reached directly. As in curl, `http_proxy`
 * counts only in lower case, since a request's `Proxy` header becomes `HTTP_PROXY` under CGI.
 */
export function proxyFor(target: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const names = target.protocol === "https:" ? ["https_proxy", "HTTPS_PROXY"] : ["http_proxy"];
  const name = [...names, "all_proxy", "ALL_PROXY"].find((each) => env[each]);
  if (name === undefined) return undefined;
  const host = bareHost(target).replace(/\.$/, "");
  const exempt = `localhost 127.0.0.0/8 0.0.0.0 ::1 :: ${env.no_proxy || env.NO_PROXY || ""}`;
  if (exempt.split(/[\s,]+/).some((entry) => covers(entry.toLowerCase(), host))) return undefined;

  const given = env[name] ?? "";
  const url = given.includes("://") ? given : `http://${given}`;
  // The message leaves the value out, since it can hold a password.
  if (!/^https?:/i.test(url) || !URL.canParse(url)) throw new Error(`${name} is not an http:// or https:// proxy`);
  return new URL(url);
}

/** An entry is `*`, an address, a range such as `10.0.0.0/8`, or a name, which covers the names below it. */
function covers(entry: string, host: string): boolean {
  if (entry === "*") return true;
  const version = isIP(host);
  if (version === 0) return `.${host}`.endsWith(`.${entry.replace(/^\.|\.$/g, "")}`);
  const [family, bitsMax] = version === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [, address = "", bits = bitsMax] = /^([^/]+)(?:\/(\d+))?$/.exec(entry) ?? [];
  if (isIP(address) !== version || Number(bits) > bitsMax) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(bits), family);
  return range.check(host, family);
}
