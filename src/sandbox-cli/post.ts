/** A minute more than the longest that a command, and so a rule, may take. */
const answerWaitMs = 11 * 60_000;
/** Above the largest opening, in base64. */
const answerBytesMax = 64 * 1024 * 1024;

export interface Answer {
  status: number;
  header(name: string): string | undefined;
  body: Buffer;
}

/**
 * Posts to the grant socket. Loading `node:http` would be the slowest step of the launcher, and an HTTP/1.0 answer
 * needs no parser: it is never chunked, and it ends when the connection does.
 */
export function post(socketPath: string, token: string, path: string, body: string): Promise<Answer> {
  const head = [
    `POST ${path} HTTP/1.0`,
    "Host: localhost",
    `Txco-Run-Grant: ${token}`,
    "Content-Type: application/json",
    `Content-Length: ${Buffer.byteLength(body)}`,
  ];
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const socket = process.getBuiltinModule("node:net").connect({ path: socketPath });
    setTimeout(() => reject(new Error(`no answer in ${answerWaitMs / 60_000} minutes`)), answerWaitMs);
    socket.on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size > answerBytesMax) reject(new Error(`the answer is over ${answerBytesMax} bytes`));
    });
    socket.on("error", reject).on("end", () => {
      const answer = split(Buffer.concat(chunks));
      if (answer) resolve(answer);
      else reject(new Error("it hung up without an answer"));
    });
    socket.write(`${head.join("\r\n")}\r\n\r\n${body}`);
  });
}

function split(bytes: Buffer): Answer | undefined {
  const headEnd = bytes.indexOf("\r\n\r\n");
  const head = bytes.toString("latin1", 0, headEnd);
  const status = /^HTTP\/1\.[01] (\d{3})/.exec(head)?.[1];
  if (status === undefined) return undefined;
  return {
    status: Number(status),
    header: (name: string): string | undefined => new RegExp(`^${name}: *(.+)`, "im").exec(head)?.[1],
    body: bytes.subarray(headEnd + 4),
  };
}
