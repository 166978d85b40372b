import { Readable } from "node:stream";
import type { FastifyReply, FastifyRequest } from "fastify";
import { Refused } from "../ledger/errors.js";
import { fitsOneSlice, jsonPieces, jsonSliceCharacters, parsingJson } from "../rules/index.js";
import { inSlices, pacing } from "../runtime/pace.js";

/** More than fits in a body of the usual limit, so these bound only the time and memory of the larger ones. */
const limits = { partsMax: 600_000, stringCharactersMax: 4 * 1024 * 1024 };

/** The parser's own message quotes the body, which may hold a secret. */
function unreadable(error: unknown): Refused {
  const tooLarge = `is nested too deeply, or has over ${limits.partsMax} keys and values or a string of over 4 MiB`;
  return new Refused("invalid_arg", `the request's body ${error instanceof RangeError ? tooLarge : "is not JSON"}`);
}

export function parseJsonBody(
  _request: FastifyRequest,
  body: string | Buffer,
  done: (error: Error | null, value?: unknown) => void,
): void {
  const text = body === "" ? "{}" : body.toString().replace(/^\uFEFF/, "");
  if (text.length > jsonSliceCharacters) {
    inSlices(parsingJson(text, limits)).then(
      (value) => done(null, value),
      (error: unknown) => done(unreadable(error)),
    );
    return;
  }
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    done(unreadable(error));
    return;
  }
  done(null, value);
}

async function* pacedPieces(answer: unknown): AsyncGenerator<string> {
  const pace = pacing();
  for (const piece of jsonPieces(answer)) {
    yield piece;
    await pace();
  }
}

/** What a route's handler returns for an answer that may be large. */
export function jsonAnswer(reply: FastifyReply, answer: unknown): unknown {
  if (fitsOneSlice(answer)) return answer;
  reply.type("application/json; charset=utf-8");
  return Readable.from(pacedPieces(answer), { objectMode: false });
}
