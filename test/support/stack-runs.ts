import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { listening } from "./origin.js";

let tenants = 0;

/** A new tenant on `node`, with these stacks applied. */
export async function tenantWith(node, stacks) {
  const name = `t${++tenants}`;
  await node.client.call("tenant/create", { name });
  const client = node.clientFor({ tenant: name });
  if (stacks) await client.call("stack/apply", { stacks });
  const events = async (type) => (await node.events(name)).filter((event) => type === undefined || event.type === type);
  return {
    name,
    client,
    events,
    data: async (type) => (await events(type)).map(({ data }) => data),
    apply: (more) => client.call("stack/apply", { stacks: more }),
    dispatch: (stack, input) => client.call("stack/dispatch", { stack, input }),
  };
}

/** An HTTP service for rules to call. With `held`, it answers nothing until `release()`. */
export async function startService({ held = false, answer = () => ({}) } = {}) {
  const calls = [];
  let release = () => {};
  const released = held && new Promise((resolve) => (release = resolve));
  const server = createServer(async (request, response) => {
    const call = { url: request.url, headers: request.headers, body: await json(request).catch(() => undefined) };
    calls.push(call);
    server.emit("call");
    await released;
    response.setHeader("content-type", "application/json").end(JSON.stringify(await answer(call)));
  });
  return {
    url: `http://127.0.0.1:${await listening(server)}`,
    calls,
    release,
    async called(times = 1) {
      while (calls.length < times) await once(server, "call");
    },
  };
}
