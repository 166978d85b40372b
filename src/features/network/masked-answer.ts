import type { IncomingMessage } from "node:http";
import { type Readable, Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import type { Masker } from "../../masking/index.js";
import {
  forward,
  type HeaderList,
  headersOf,
  type OriginAnswer,
  wholeBody,
  withoutHeaders,
} from "../../proxy/messages.js";

/** A cookie is a credential of its own, and `Alt-Svc` would lead the client around the proxy. */
const withheld = /^(set-cookie2?|alt-svc|txco-.*)$/i;
const aboutEncodedBody = /^content-(length|encoding)$/i;

const decoders = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

export interface EchoWatch {
  readonly masker: Masker;
  /** Resolves once the echo is on the record. The bytes around it wait until then. */
  echoed(): Promise<void>;
}

/** The head and the body of an origin's answer, with the secret masked. It throws if the body cannot be read. */
export async function maskedAnswer(method: string, response: IncomingMessage, watch: EchoWatch): Promise<OriginAnswer> {
  const status = response.statusCode ?? 502;
  const headers = await maskedHeaders(withoutHeaders(headersOf(response), withheld), watch);
  const answer = { status, headers, fromOrigin: true };
  if (method === "HEAD" || status === 204 || status === 304 || response.headers["content-length"] === "0") {
    response.resume();
    return { ...answer, body: Buffer.alloc(0) };
  }

  const source = decoded(response);
  const described = withoutHeaders(headers, aboutEncodedBody);
  const whole = source === response ? wholeBody(response) : undefined;
  if (whole === undefined) return { ...answer, headers: described, body: maskedStream(source, watch) };
  const body = await masked(whole, watch);
  return { ...answer, headers: [...described, ["Content-Length", String(body.length)]], body };
}

async function masked(bytes: Buffer, { masker, echoed }: EchoWatch): Promise<Buffer> {
  const stream = masker.stream();
  const shown = Buffer.concat([stream.write(bytes), stream.end()]);
  if (stream.matched) await echoed();
  return shown;
}

async function maskedHeaders(headers: HeaderList, watch: EchoWatch): Promise<HeaderList> {
  const all = Buffer.from(headers.flat().join("\0"), "latin1");
  if ((await masked(all, watch)).equals(all)) return headers;
  const mask = (text: string): string => watch.masker.mask(Buffer.from(text, "latin1")).toString("latin1");
  return headers.flatMap(([name, value]) => (mask(name) === name ? [[name, mask(value)] as const] : []));
}

/** The origin was asked for no compression. One that compresses anyway is decoded, since masking must see the text. */
function decoded(response: IncomingMessage): Readable {
  const { "content-encoding": content = "", "transfer-encoding": transfer = "" } = response.headers;
  const codings = `${content},${transfer.replace(/chunked\s*$/i, "")}`.toLowerCase().split(/[\s,]+/);
  const [coding, another] = codings.filter((each) => each !== "" && each !== "identity");
  if (coding === undefined) return response;
  const decoder = another === undefined ? decoders.get(coding)?.() : undefined;
  if (decoder === undefined) throw new Error("its answer is in an encoding that cannot be masked");
  forward(response, decoder);
  return decoder;
}

function maskedStream(source: Readable, { masker, echoed }: EchoWatch): Readable {
  const stream = masker.stream();
  const pass = (shown: Buffer, done: (error?: Error | null, bytes?: Buffer) => void): void => {
    if (stream.matched) echoed().then(() => done(null, shown), done);
    else done(null, shown);
  };
  const masking = new Transform({
    transform: (chunk: Buffer, _encoding, done) => pass(stream.write(chunk), done),
    flush: (done) => pass(stream.end(), done),
  });
  forward(source, masking);
  return masking;
}
