import { once } from "node:events";
import { connect, createServer } from "node:net";
import { atEnd } from "../support/clean-up.js";

/** A network in front of a loopback port that can hold one request back, and deliver it even after its sender is gone. */
export async function startDelayingProxy(port) {
  const sockets = new Set();
  let trap;
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    let delivered = Promise.resolve();
    for (const socket of [client, upstream]) sockets.add(socket.on("error", () => {}));
    upstream.on("data", (bytes) => client.write(bytes)).on("close", () => client.destroy());
    client.on("close", () => delivered.then(() => upstream.end()));
    client.on("data", (bytes) => {
      if (trap && bytes.includes(trap.text)) {
        delivered = new Promise(trap.sprung);
        trap = undefined;
      }
      delivered = delivered.then(() => upstream.write(bytes));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  atEnd(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return {
    port: server.address().port,
    /** Resolves, once a request that holds `text` has been held back, with the function that delivers it. */
    hold: (text) =>
      new Promise((sprung) => {
        trap = { text, sprung };
      }),
  };
}
