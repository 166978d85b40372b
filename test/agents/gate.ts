import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";
import { atEnd } from "../support/clean-up.js";

/** A proxy that stops one op on its way, so that a test can kill either side at exactly that step. */
export async function startGate(target) {
  let trap;
  const server = createServer(async (incoming, outgoing) => {
    const caught = trap && incoming.url.endsWith(`/ops/${trap.op}`) ? trap : undefined;
    const hold = () => caught.reached(() => outgoing.destroy());
    if (caught) trap = undefined;
    if (caught?.when === "before") return hold();
    const forwarded = request(gate.target + incoming.url, {
      method: incoming.method,
      headers: incoming.headers,
      agent: false,
    });
    forwarded.on("response", (answer) => {
      if (caught) return answer.resume() && hold();
      pipeline(answer, outgoing.writeHead(answer.statusCode, answer.headers), () => {});
    });
    incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  atEnd(close);
  const gate = {
    target,
    close,
    url: `http://127.0.0.1:${server.address().port}`,
    /** Resolves when the op is held, `before` or `after` its commit, with a function that drops its connection. */
    hold: (when, op) =>
      new Promise((reached) => {
        trap = { when, op, reached };
      }),
  };
  return gate;
}
