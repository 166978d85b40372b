import { buffer } from "node:stream/consumers";
import { sendThroughChassis } from "../../src/proxy/chassis-link.js";
import { principal, setSecret } from "../support/release.js";
import { newTenant } from "../support/tenant.js";

export const key = "sk_live_4f9a7c1e0b5d83266e71";

/** A sandbox file with this `network`. JSON is YAML. */
export function networkFile(network, more = {}) {
  return JSON.stringify({ network, ...more });
}

/** The settings of an origin that gets API_KEY. */
export function keyed({ ca }, settings = {}) {
  return { secret: "secret:API_KEY", allow: ["ANY /*"], ca, ...settings };
}

/** Sends one request as `txco run` would, and answers with the body unread. */
export function begin(endpoint, token, origin, line, { headers = {}, ...more } = {}) {
  const [method, path] = line.split(" ");
  return sendThroughChassis(endpoint, token, { origin, method, path, headers: Object.entries(headers), ...more });
}

export async function whole({ status, headers, body }) {
  const bytes = Buffer.isBuffer(body) ? body : await buffer(body);
  const named = Object.fromEntries(headers.map(([name, value]) => [name.toLowerCase(), value]));
  return { status, headers: named, text: bytes.toString(), bytes, rid: named["txco-rid"] };
}

/** A tenant whose principal may use API_KEY, which nobody may pull. Each of `networks` is a sandbox. */
export async function networkTenant(node, networks, { files, ...setup } = {}) {
  const sandboxes = Object.entries(networks).map(([name, network]) => [`SANDBOXES/${name}.yaml`, networkFile(network)]);
  const tenant = await newTenant(node, { ...setup, files: { ...Object.fromEntries(sandboxes), ...files } });
  await setSecret(tenant.client, "API_KEY", key);
  await tenant.call("grant/put", { principal, kind: "secret", name: "API_KEY", verbs: "use" });
  const [first] = Object.keys(networks);

  /** Mints, and answers ways to make requests of the first sandbox's first origin under that grant. */
  const work = async (params) => {
    const { grant, token } = await tenant.mintToken({ allow: [first], ...params });
    const start = (line, { origin = Object.keys(networks[first])[0], via = node, ...more } = {}) =>
      begin({ url: via.url }, token, origin, line, more);
    return { grant, token, start, send: async (line, more) => whole(await start(line, more)) };
  };
  const data = async (type) => (await tenant.events(type)).map((event) => event.data);
  return { ...tenant, work, data };
}
