import { createRequire } from "node:module";
import { Metadata, status } from "@grpc/grpc-js";
import type { Entry, Expected } from "./log.js";

const generated = (name: string) => createRequire(import.meta.url)(`@eventstore/db-client/generated/${name}`);
const { AppendResp, ReadResp, TombstoneResp } = generated("streams_pb");
const { Empty, StreamIdentifier, UUID } = generated("shared_pb");
const { ClusterInfo, EndPoint, MemberInfo } = generated("gossip_pb");
export const { StreamsService } = generated("streams_grpc_pb");
export const { GossipService } = generated("gossip_grpc_pb");

function failure(code: status, exception: string, trailers = {}) {
  const metadata = new Metadata();
  for (const [key, value] of Object.entries({ exception, ...trailers })) metadata.set(key, String(value));
  return { code, details: exception, metadata };
}

export const failures = {
  notLeader: (port: number) =>
    failure(status.NOT_FOUND, "not-leader", { "leader-endpoint-host": "127.0.0.1", "leader-endpoint-port": port }),
  deleted: (stream: string) => failure(status.FAILED_PRECONDITION, "stream-deleted", { "stream-name": stream }),
  tooLarge: (bytes: number) =>
    failure(status.INVALID_ARGUMENT, "maximum-append-size-exceeded", { "maximum-append-size": bytes }),
  accessDenied: () => failure(status.PERMISSION_DENIED, "access-denied"),
  unavailable: () => ({ code: status.UNAVAILABLE, details: "Server is not ready" }),
  commitTimeout: () => ({ code: status.ABORTED, details: "Commit phase timeout" }),
};

export const streamOf = (options): string => Buffer.from(options.getStreamIdentifier().getStreamName_asU8()).toString();

export const expectedOf = (options): Expected =>
  options.hasRevision() ? Number(options.getRevision()) : options.hasNoStream() ? "no_stream" : "any";

export const entryOf = (message): Entry => ({
  id: message.getId().getString(),
  type: message.getMetadataMap().get("type"),
  contentType: message.getMetadataMap().get("content-type"),
  data: message.getData_asU8(),
  metadata: message.getCustomMetadata_asU8(),
});

const identifier = (stream: string) => new StreamIdentifier().setStreamName(new TextEncoder().encode(stream));

export const replies = {
  appended(size: number) {
    const success = new AppendResp.Success().setNoPosition(new Empty());
    return new AppendResp().setSuccess(
      size ? success.setCurrentRevision(`${size - 1}`) : success.setNoStream(new Empty()),
    );
  },
  wrongVersion(size: number) {
    const wrong = new AppendResp.WrongExpectedVersion();
    return new AppendResp().setWrongExpectedVersion(
      size ? wrong.setCurrentRevision(`${size - 1}`) : wrong.setCurrentNoStream(new Empty()),
    );
  },
  event(stream: string, revision: number, entry: Entry) {
    const record = new ReadResp.ReadEvent.RecordedEvent()
      .setId(new UUID().setString(entry.id))
      .setStreamIdentifier(identifier(stream))
      .setStreamRevision(`${revision}`)
      .setCustomMetadata(entry.metadata)
      .setData(entry.data);
    record.getMetadataMap().set("type", entry.type).set("content-type", entry.contentType).set("created", "0");
    return new ReadResp().setEvent(new ReadResp.ReadEvent().setEvent(record));
  },
  notFound: (stream: string) =>
    new ReadResp().setStreamNotFound(new ReadResp.StreamNotFound().setStreamIdentifier(identifier(stream))),
  confirmation: () =>
    new ReadResp().setConfirmation(new ReadResp.SubscriptionConfirmation().setSubscriptionId("double")),
  tombstoned: () => new TombstoneResp().setNoPosition(new Empty()),
  gossip: (members: { port: number; leads: boolean; alive: boolean }[]) =>
    new ClusterInfo().setMembersList(
      members.map(({ port, leads, alive }) =>
        new MemberInfo()
          .setState(leads ? MemberInfo.VNodeState.LEADER : MemberInfo.VNodeState.FOLLOWER)
          .setIsAlive(alive)
          .setHttpEndPoint(new EndPoint().setAddress("127.0.0.1").setPort(port)),
      ),
    ),
};
