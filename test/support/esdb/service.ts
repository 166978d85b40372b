import type { ServerWritableStream } from "@grpc/grpc-js";
import type { TcpProxy } from "../tcp-proxy.js";
import type { Entry, Log } from "./log.js";
import { entryOf, expectedOf, failures, replies, streamOf } from "./wire.js";

const appendBytesMax = 1024 * 1024;

export interface Node {
  readonly network: TcpProxy;
  alive: boolean;
  /** What a node that has stopped replicating still holds. */
  stale?: Log;
  /** It has lost the leadership, and does not know yet. */
  deposed?: boolean;
}

export interface Cluster {
  readonly log: Log;
  readonly nodes: Node[];
  leader: Node;
  readonly authorization?: string;
  emptyAppends: number;
  fault?: "hang" | "unavailable";
  /** Each cuts the connection after one commit to a stream that it matches. */
  readonly cuts: { stream: RegExp; done: () => void }[];
  /** Reads and subscriptions that are still open. */
  readonly reads: Map<ServerWritableStream<unknown, unknown>, { subscribedTo?: string }>;
}

/** One node's side of the Streams service. BatchAppend is left unimplemented, so that any use of it fails. */
export function streamsService(cluster: Cluster, node: Node) {
  const view = () => node.stale ?? cluster.log;

  function admit(call, stream: string, fail: (failure: object) => void) {
    const failure = refusal(call, stream);
    if (failure && cluster.fault !== "hang") fail(failure);
    return !failure && cluster.fault !== "hang";
  }

  function refusal(call, stream: string) {
    if (cluster.fault === "unavailable") return failures.unavailable();
    if (cluster.authorization && call.metadata.get("authorization")[0] !== cluster.authorization) {
      return failures.accessDenied();
    }
    if (node !== cluster.leader && !node.deposed && call.metadata.get("requires-leader")[0] === "true") {
      return failures.notLeader(cluster.leader.network.port);
    }
    return view().tombstones.has(stream) ? failures.deleted(stream) : undefined;
  }

  function admitWrite(call, stream: string, reply) {
    if (!admit(call, stream, reply)) return false;
    if (!node.deposed) return true;
    node.deposed = false;
    reply(failures.commitTimeout());
    return false;
  }

  function commit(call, options, entries: Entry[], reply) {
    const stream = streamOf(options);
    if (!admitWrite(call, stream, reply)) return;
    const bytes = entries.reduce(
      (sum, { type, data, metadata }) => sum + type.length + data.length + metadata.length,
      0,
    );
    if (bytes > appendBytesMax) return reply(failures.tooLarge(appendBytesMax));
    if (entries.length === 0) cluster.emptyAppends++;
    const before = cluster.log.entries(stream).length;
    const outcome = cluster.log.append(stream, expectedOf(options), entries);
    if (outcome === "wrong") return reply(null, replies.wrongVersion(before));
    if (outcome === "written" && entries.length > 0) {
      publish(stream, before, entries);
      if (cluster.cuts[0]?.stream.test(stream)) {
        node.network.cutAll();
        return cluster.cuts.shift()!.done();
      }
    }
    reply(null, replies.appended(cluster.log.entries(stream).length));
  }

  function publish(stream: string, from: number, entries: Entry[]) {
    for (const [call, { subscribedTo }] of cluster.reads) {
      if (subscribedTo !== stream) continue;
      for (const [index, entry] of entries.entries()) call.write(replies.event(stream, from + index, entry));
    }
  }

  function page(call, options, stream: string) {
    const entries = view().entries(stream);
    const range = options.getStream();
    const step = options.getReadDirection() === 1 ? -1 : 1;
    const end = step === 1 ? entries.length : entries.length - 1;
    const first = view().firstKept(stream);
    let revision = range.hasRevision() ? Number(range.getRevision()) : range.hasEnd() ? end : 0;
    if (step === 1) revision = Math.max(revision, first);
    if (entries.length === 0) call.write(replies.notFound(stream));
    for (
      let left = Number(options.getCount());
      left > 0 && revision >= first && entries[revision];
      left--, revision += step
    ) {
      call.write(replies.event(stream, revision, entries[revision]));
    }
    call.end();
  }

  return {
    append(call, reply) {
      const messages = [];
      call.on("data", (message) => messages.push(message));
      // An upload that was cancelled also ends, and is marked as cancelled only a moment later.
      call.on("end", () =>
        setTimeout(() => {
          if (call.cancelled || messages.length === 0) return;
          const entries = messages.slice(1).map((message) => entryOf(message.getProposedMessage()));
          commit(call, messages[0].getOptions(), entries, reply);
        }, 1),
      );
    },

    read(call) {
      const options = call.request.getOptions();
      const stream = streamOf(options.getStream());
      const forget = () => cluster.reads.delete(call);
      cluster.reads.set(call, {});
      call.on("cancelled", forget).on("close", forget);
      if (!admit(call, stream, (failure) => call.emit("error", failure))) return;
      if (!options.hasSubscription()) return page(call, options, stream);
      if (!options.getStream().hasEnd()) throw new Error("The double subscribes only from a stream's end");
      cluster.reads.set(call, { subscribedTo: stream });
      call.write(replies.confirmation());
    },

    tombstone(call, reply) {
      const stream = streamOf(call.request.getOptions());
      if (!admitWrite(call, stream, reply)) return;
      cluster.log.tombstone(stream);
      reply(null, replies.tombstoned());
    },
  };
}
