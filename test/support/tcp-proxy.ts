import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

interface Link {
  readonly sockets: Socket[];
  silent: boolean;
}

interface Trap {
  readonly request: string;
  readonly replyEnd: Buffer;
  readonly sprung: () => void;
}

export type TcpProxy = Awaited<ReturnType<typeof startTcpProxy>>;

/** Stands between a client and a loopback port, and fails as networks do. `delayMs` is added each way. */
export async function startTcpProxy(firstPort: number, delayMs = 0) {
  const send = (to: Socket, bytes: Buffer) =>
    void (delayMs > 0 ? setTimeout(() => to.write(bytes), delayMs) : to.write(bytes));
  let targetPort = firstPort;
  const links = new Set<Link>();
  const traps: Trap[] = [];
  let mode: "open" | "refusing" | "silent" = "open";

  function cut(link: Link) {
    for (const socket of link.sockets) socket.destroy();
    links.delete(link);
  }

  const server = createServer({ noDelay: true }, (client) => {
    if (mode === "refusing") return void client.destroy();
    const upstream = connect({ port: targetPort, host: "127.0.0.1", noDelay: true });
    const link = { sockets: [client, upstream], silent: mode === "silent" };
    let trap: Trap | undefined;
    links.add(link);
    client.on("data", (bytes) => {
      if (link.silent) return;
      if (!trap && traps[0] && bytes.includes(traps[0].request)) trap = traps.shift();
      send(upstream, bytes);
    });
    upstream.on("data", (bytes) => {
      if (link.silent) return;
      if (!trap) return send(client, bytes);
      if (!bytes.includes(trap.replyEnd)) return;
      cut(link);
      trap.sprung();
    });
    client.on("error", () => {}).on("close", () => cut(link));
    upstream.on("error", () => {}).on("close", () => link.silent || client.end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const cutAll = () => links.forEach(cut);
  return {
    port: (server.address() as AddressInfo).port,
    cutAll,
    /** Forwards the next request that holds `request`, withholds the reply, and cuts once the reply is whole. */
    cutBeforeReply: (request: string, replyEnd: Buffer) =>
      new Promise<void>((sprung) => traps.push({ request, replyEnd, sprung })),
    /** Drops every byte and closes nothing. Connections made before `heal` stay dead after it. */
    blackHole() {
      mode = "silent";
      for (const link of links) link.silent = true;
    },
    /** Cuts every connection, and sends new ones to another port. */
    redirect(port: number) {
      targetPort = port;
      cutAll();
    },
    refuse() {
      mode = "refusing";
      cutAll();
    },
    heal() {
      mode = "open";
    },
    async stop() {
      cutAll();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
