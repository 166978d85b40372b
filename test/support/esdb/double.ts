import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { startTcpProxy } from "../tcp-proxy.js";
import { Log } from "./log.js";
import { type Cluster, type Node, streamsService } from "./service.js";
import { GossipService, replies, StreamsService } from "./wire.js";

/** The real server's limit, past which a client's calls wait without a word. */
const streamsPerConnectionMax = 100;

interface Options {
  readonly nodes?: number;
  /** Serves TLS with this key and certificate, and asks for this `USER:PASSWORD`. */
  readonly secure?: { key: Buffer; certificate: Buffer; login: string };
}

/** Gives a URL streams of its own, on a server that others use too. */
export function withNewPrefix(url: string) {
  return `${url}${url.includes("?") ? "&" : "?"}streamPrefix=t${randomBytes(8).toString("hex")}`;
}

/**
 * A stand-in for an EventStoreDB cluster that speaks its gRPC protocol on loopback and keeps events in memory.
 * It runs in the test's own process, so it answers nothing while that waits in `spawnSync` or `execFileSync`.
 */
export async function startEsdbDouble({ nodes: size = 1, secure }: Options = {}) {
  const authorization = secure && `Basic ${Buffer.from(secure.login).toString("base64")}`;
  const cluster = { log: new Log(), nodes: [], authorization, cuts: [], reads: new Map(), emptyAppends: 0 } as Cluster;
  const { nodes } = cluster;
  const servers: Server[] = [];
  const credentials = secure
    ? ServerCredentials.createSsl(null, [{ private_key: secure.key, cert_chain: secure.certificate }])
    : ServerCredentials.createInsecure();
  const members = () =>
    nodes.map((node) => ({ port: node.network.port, leads: node === cluster.leader, alive: node.alive }));

  while (nodes.length < size) {
    const server = new Server({ "grpc.max_concurrent_streams": streamsPerConnectionMax });
    const node = { alive: true } as Node;
    server.addService(StreamsService, streamsService(cluster, node));
    server.addService(GossipService, { read: (_call, reply) => reply(null, replies.gossip(members())) });
    const port = await promisify(server.bindAsync).call(server, "127.0.0.1:0", credentials);
    nodes.push(Object.assign(node, { network: await startTcpProxy(port) }));
    servers.push(server);
  }
  cluster.leader = nodes[0];

  function setAlive(node: Node, alive: boolean) {
    node.alive = alive;
    if (alive) node.network.heal();
    else node.network.refuse();
  }

  const hosts = nodes.map((node) => `127.0.0.1:${node.network.port}`);
  return {
    hosts,
    log: cluster.log,
    /** Names every node of a cluster that is not `secure`. */
    url: `esdb://${hosts.join(",")}?tls=false`,
    emptyAppends: () => cluster.emptyAppends,
    openReads: () => cluster.reads.size,

    /** The next commit to a ledger is carried out, and its sender never hears of it. It resolves at that moment. */
    cutAfterCommit: (stream = /^\w+\.ledger-/) => new Promise<void>((done) => cluster.cuts.push({ stream, done })),
    /** Takes calls and never answers them. */
    hang() {
      cluster.fault = "hang";
    },
    unavailable() {
      cluster.fault = "unavailable";
    },
    blackHole() {
      for (const node of nodes) node.network.blackHole();
    },
    /** Drops every connection and takes no new one. */
    down() {
      for (const node of nodes) setAlive(node, false);
    },
    /** Ends every fault above. */
    heal() {
      cluster.fault = undefined;
      for (const node of nodes) setAlive(node, true);
    },
    restart() {
      for (const node of nodes) node.network.cutAll();
    },
    /** Closes subscriptions with no error, as a server does when it shuts down cleanly. */
    endSubscriptions() {
      for (const [call, { subscribedTo }] of cluster.reads) {
        if (subscribedTo === undefined) continue;
        cluster.reads.delete(call);
        call.end();
      }
    },

    /**
     * The next node leads, and the old leader stops replicating. It becomes a stale "follower", or stays "deposed"
     * (answering reads as the leader until a write fails), or is "dead".
     */
    changeLeader(old: "follower" | "deposed" | "dead" = "follower") {
      const previous = cluster.leader;
      cluster.leader = Object.assign(nodes[(nodes.indexOf(previous) + 1) % size], { stale: undefined, deposed: false });
      if (previous === cluster.leader) throw new Error("A leader change needs a double with more than one node");
      Object.assign(previous, { stale: cluster.log.copy(), deposed: old === "deposed" });
      setAlive(cluster.leader, true);
      setAlive(previous, old !== "dead");
    },

    async stop() {
      await Promise.all(nodes.map((node) => node.network.stop()));
      for (const server of servers) server.forceShutdown();
    },
  };
}
