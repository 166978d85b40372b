import { isUtf8 } from "node:buffer";
import Fastify, { type FastifyError, type FastifyInstance } from "fastify";
import type { Logger } from "pino";
import type { VerifierKey } from "../keys/checkpoint.js";
import type { Address } from "../runtime/settings.js";
import { WitnessMemory } from "./memory.js";
import { type Refusal, Witness } from "./witness.js";

/** Room for the 16 signatures that a note may have, even post-quantum ones. */
const bodyBytesMax = 128 * 1024;
const connectionsMax = 1024;
const requestArrivalMsMax = 10_000;
const plainText = "text/plain; charset=utf-8";

const statuses: Record<Refusal, number> = {
  malformed: 400,
  untrusted: 403,
  unknown_origin: 404,
  retired_origin: 410,
  inconsistent: 422,
};

export interface WitnessOptions {
  readonly data: string;
  readonly name?: string | undefined;
  readonly address: Address;
  readonly logs: readonly VerifierKey[];
  readonly tls?: { readonly cert: Buffer; readonly key: Buffer } | undefined;
  readonly log: Logger;
}

export interface RunningWitness {
  readonly url: string;
  readonly key: string;
  close(): Promise<void>;
}

function addRoutes(app: FastifyInstance, witness: Witness, log: Logger): void {
  app.post<{ Body: Buffer | undefined }>("/add-checkpoint", ({ body }, reply) => {
    const verdict = witness.addCheckpoint(body !== undefined && isUtf8(body) ? body.toString() : "", Date.now());
    if (verdict.kind === "cosigned") return reply.type(plainText).send(verdict.line);
    // As bytes, or Fastify would add a charset to a type that clients compare exactly.
    if (verdict.kind === "other_size")
      return reply
        .code(409)
        .type("text/x.tlog.size")
        .send(Buffer.from(`${verdict.size}\n`));
    if (verdict.evidence !== undefined)
      log.warn({ checkpoint: verdict.evidence, why: verdict.why }, "refused a signed checkpoint");
    return reply.code(statuses[verdict.kind]).type(plainText).send(`${verdict.why}\n`);
  });

  app.get<{ Params: { hash: string } }>("/:hash/checkpoint", ({ params }, reply) => {
    const note = witness.latest(params.hash);
    reply
      .code(note === undefined ? 404 : 200)
      .type(plainText)
      .header("cache-control", "no-store");
    return reply.send(note ?? "this witness has cosigned nothing for an origin with that SHA-256\n");
  });

  app.setErrorHandler((error: FastifyError, _request, reply) => {
    const status = error.statusCode ?? 500;
    if (status >= 500) log.error({ err: error }, "a checkpoint could not be stored or read");
    const why = status === 413 ? `the body is over ${bodyBytesMax} bytes` : "the request failed";
    return reply.code(status).type(plainText).send(`${why}\n`);
  });
}

export async function serveWitness({ data, name, address, logs, tls, log }: WitnessOptions): Promise<RunningWitness> {
  const memory = new WitnessMemory(data, name);
  const options = {
    bodyLimit: bodyBytesMax,
    requestTimeout: requestArrivalMsMax,
    connectionTimeout: requestArrivalMsMax,
    forceCloseConnections: true,
  };
  const app = (tls === undefined ? Fastify(options) : Fastify({ ...options, https: tls })) as FastifyInstance;
  app.server.maxConnections = connectionsMax;
  // The protocol names no content type, so whichever a client sends is passed over.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  app.addHook("onClose", async () => memory.close());
  addRoutes(app, new Witness(memory, logs), log);
  try {
    return { url: await app.listen(address), key: memory.verifierKey, close: () => app.close() };
  } catch (error) {
    await app.close();
    throw new Error(
      `cannot listen on ${address.host}:${address.port} (${(error as NodeJS.ErrnoException).code}); check --addr`,
    );
  }
}
