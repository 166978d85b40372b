import type { IncomingMessage } from "node:http";
import { LaunchError } from "./command-line.js";
import { openedValues, parseAnswer } from "./opening.js";

/** A minute more than the longest that a command, and so a rule, may take. */
const answerWaitMs = 11 * 60_000;
/** Above 128 values of 64 KiB in base64. */
const answerBytesMax = 16 * 1024 * 1024;

interface Answer {
  response: IncomingMessage;
  body: Buffer;
}

/** Opens the sandboxes and answers their variables, or throws a `LaunchError`. */
export async function openSandboxes(
  socketPath: string,
  token: string,
  sandboxes: string[],
): Promise<Map<string, Buffer>> {
  const { response, body } = await post(socketPath, token, JSON.stringify({ sandboxes })).catch(
    (error: NodeJS.ErrnoException) => {
      const cause = error.code ?? error.message;
      throw new LaunchError(69, `could not ask the chassis at ${socketPath} (${cause}). Check that it is running.`);
    },
  );
  const answer = parseAnswer(body);
  const status = response.statusCode;
  const values = status === 200 ? openedValues(answer) : undefined;
  if (values) return values;
  if (status === 403 && answer.error?.code === "refused") throw refusal(response, sandboxes);
  if (status === 400 && answer.error?.code === "bad_request") {
    throw new LaunchError(2, printable(answer.error.message ?? "the chassis cannot open these sandboxes together"));
  }
  const cause = status === 503 ? "could not decide" : `gave an answer that is not an opening (HTTP ${status})`;
  throw new LaunchError(69, `the chassis ${cause}. Try again, or see its log.`);
}

function refusal({ headers }: IncomingMessage, sandboxes: string[]): LaunchError {
  const refused = `${printable(headers["txco-sandbox"] ?? sandboxes.join(", "))}: refused`;
  const rid = headers["txco-rid"];
  return new LaunchError(77, rid ? `${refused}\nTo see why: txco audit explain ${printable(rid)}` : refused);
}

function printable(text: unknown): string {
  return String(text).replace(/\p{Cc}/gu, " ");
}

function post(socketPath: string, token: string, body: string): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const headers = { "Txco-Run-Grant": token, "Content-Type": "application/json", Connection: "close" };
    const request = process
      .getBuiltinModule("node:http")
      .request({ socketPath, method: "POST", path: "/v1/open", headers });
    setTimeout(() => reject(new Error(`no answer in ${answerWaitMs / 60_000} minutes`)), answerWaitMs);
    request.on("error", reject).on("response", (response) => {
      const chunks: Buffer[] = [];
      let size = 0;
      response.on("error", reject).on("end", () => resolve({ response, body: Buffer.concat(chunks) }));
      response.on("data", (chunk: Buffer) => {
        chunks.push(chunk);
        size += chunk.length;
        if (size > answerBytesMax) reject(new Error(`the answer is over ${answerBytesMax} bytes`));
      });
    });
    request.end(body);
  });
}
