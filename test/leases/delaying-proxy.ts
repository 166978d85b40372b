import { once } from "node:events";
import { connect, createServer } from "node:net";
import { atEnd } from "../support/clean-up.js";

const readyForQuery = "Z\0\0\0\x05";

/** A network in front of a PostgreSQL on loopback. It can hold one request back, or keep one's answer from its sender. */
export async function startDelayingProxy(port) {
  const sockets = new Set();
  let trap;
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    let delivered = Promise.resolve();
    let [watched, matched] = [undefined, 0];
    let answered;
    for (const socket of [client, upstream]) sockets.add(socket.on("error", () => {}));
    upstream.on("close", () => client.destroy());
    upstream.on("data", (bytes) => {
      if (answered === undefined) client.write(bytes);
      else if (bytes.includes(readyForQuery)) answered();
    });
    client.on("close", () => delivered.then(() => upstream.end()));
    client.on("data", (bytes) => {
      if (watched !== trap) [watched, matched] = [trap, 0];
      if (trap && bytes.toString("latin1").match(trap.patterns[matched]) && ++matched === trap.patterns.length) {
        if (trap.delivers) answered = trap.sprung;
        else delivered = new Promise(trap.sprung);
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
  const set = (patterns, delivers) =>
    new Promise((sprung) => {
      trap = { patterns, delivers, sprung };
    });
  return {
    port: server.address().port,
    /**
     * Waits for one connection to send requests that match the patterns in turn, and holds back the last. It resolves
     * with the function that delivers that request, even after its sender is gone.
     */
    hold: (...patterns) => set(patterns, false),
    /** As `hold`, but the last request is carried out. It resolves once the server has answered, which the sender never hears. */
    mute: (...patterns) => set(patterns, true),
    /** Ends every connection. What was held back is lost. */
    cut() {
      for (const socket of sockets) socket.destroy();
      sockets.clear();
    },
  };
}
