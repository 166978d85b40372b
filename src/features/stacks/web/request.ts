import type { FastifyRequest } from "fastify";
import type { JsonObject } from "../../../rules/index.js";
import { runGrantHeader } from "../../grants/run-token-routes.js";

type Pair = readonly [name: string, value: string];

/** Each name with all its values. `fromEntries` makes even `__proto__` a plain key. */
function grouped(pairs: Iterable<Pair>): JsonObject {
  const groups = new Map<string, string[]>();
  for (const [name, value] of pairs) {
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name)?.push(value);
  }
  return Object.fromEntries(groups);
}

function canonical(name: string): string {
  return name.replace(/(?<=^|-)[a-z]/g, (letter) => letter.toUpperCase());
}

function cookiesOf(header: string): Pair[] {
  return header.split(";").flatMap((cookie): Pair[] => {
    const equals = cookie.indexOf("=");
    const [name, value] = [cookie.slice(0, Math.max(equals, 0)).trim(), cookie.slice(equals + 1).trim()];
    return name === "" ? [] : [[name, value.replace(/^"(.*)"$/, "$1")]];
  });
}

/** What the rules see as `@web.req`. The run token is left out. */
export function webRequestOf({ raw, method, host, protocol, url, headers, body }: FastifyRequest): JsonObject {
  const given = Object.entries(raw.headersDistinct).filter(([name]) => name !== runGrantHeader);
  // A request made as if to a proxy has the origin in its target.
  const target = url.replace(/^https?:\/\/[^/?]*/i, "");
  const [path = ""] = target.split("?", 1);
  return {
    method,
    host,
    headers: Object.fromEntries(given.map(([name, values = []]) => [canonical(name), values])),
    cookies: grouped(cookiesOf(headers.cookie ?? "")),
    body: Buffer.isBuffer(body) ? body.toString("base64") : "",
    url: {
      full: `${protocol}://${host}${target}`,
      // The router has refused a path that does not decode.
      path: decodeURIComponent(path),
      query: grouped(new URLSearchParams(target.slice(path.length))),
    },
  };
}
