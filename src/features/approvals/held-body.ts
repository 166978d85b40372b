import { Readable } from "node:stream";
import { shownBytesMax } from "../../events/approvals.js";
import { Refused } from "../../ledger/errors.js";
import type { OriginRequest } from "../../proxy/messages.js";

/** All of a request's body, so that what approvers see is what is sent. Of a larger one, the rest is dropped. */
export function readHeldBody(
  { body = Buffer.alloc(0), length = 0 }: OriginRequest,
  proceed: () => void,
  withinMs: number,
): Promise<Buffer | "too_large"> {
  if (!(body instanceof Readable)) return Promise.resolve(body.length > shownBytesMax ? "too_large" : body);
  if (length > shownBytesMax) return Promise.resolve("too_large");
  proceed();
  const timer = setTimeout(() => body.destroy(), withinMs);
  return new Promise<Buffer | "too_large">((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const cut = (): void => reject(new Refused("unavailable", "the body of a held request did not arrive whole"));
    if (body.destroyed) cut();
    body.on("error", cut).on("close", cut);
    body.on("end", () => resolve(Buffer.concat(chunks)));
    body.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > shownBytesMax) resolve("too_large");
      else chunks.push(chunk);
    });
  }).finally(() => clearTimeout(timer));
}
