import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { prepareSocketPath, socketRoot } from "../system/private-socket.js";
import { type Failure, LifecycleError } from "./errors.js";
import type { Access } from "./seat-file.js";

/** All that the leader is told. It holds credentials, so it travels only on this socket. */
export interface Launch {
  readonly argv: string[];
  readonly cwd: string;
  readonly env: Record<string, string>;
  /** What to mint, as the flags of `txco run`, and the caller's credential to mint it with. */
  readonly grant?: { readonly flags: { readonly renew?: boolean }; readonly access: Access } | undefined;
  /** The terms on which the program is isolated, if it is. */
  readonly isolation?: object | undefined;
}

/** In the order in which they are sent. The leader sends `failed` in place of either of its later ones. */
interface Lines {
  hello: { pid: number };
  launch: Launch & { folder: string };
  prepared: { runToken?: string | undefined };
  go: object;
  started: object;
  failed: Failure;
}

/** The private line between a watcher and the leader of its worker, while that worker is provisioning. */
export class Link {
  readonly #socket: Socket;
  readonly #lines: AsyncIterator<string>;

  /** Takes one connection, on a socket in a folder that only this user can enter. `start` must bring it about. */
  static async accept(start: (path: string) => Promise<void>, signal: AbortSignal): Promise<Link> {
    const folder = mkdtempSync(join(socketRoot(), "txco-spawn-"));
    const path = join(folder, "link.sock");
    const server = createServer();
    server.maxConnections = 1;
    try {
      await prepareSocketPath(path);
      await once(server.listen(path), "listening");
      const linked = once(server, "connection", { signal }).then(([socket]) => new Link(socket));
      // It is awaited only after `start`, and may fail meanwhile.
      linked.catch(() => undefined);
      await start(path);
      return await linked;
    } finally {
      server.close();
      rmSync(folder, { recursive: true, force: true });
    }
  }

  static connect(path: string): Link {
    return new Link(connect(path));
  }

  private constructor(socket: Socket) {
    this.#socket = socket.on("error", () => socket.destroy());
    this.#lines = createInterface({ input: socket })[Symbol.asyncIterator]();
  }

  send<Name extends keyof Lines>(name: Name, content: Lines[Name]): void {
    this.#socket.write(`${JSON.stringify({ [name]: content })}\n`);
  }

  /** Throws if the other end has failed or gone. */
  async receive<Name extends keyof Lines>(name: Name): Promise<Lines[Name]> {
    const next = await this.#lines.next().catch(() => ({ done: true, value: undefined }) as const);
    const line: Partial<Lines> = next.done ? {} : JSON.parse(next.value);
    const content = line[name];
    if (content !== undefined) return content as Lines[Name];
    const {
      code = "not_started",
      message = "the spawn was cut short before the program started",
      exitCode,
      approval,
    } = line.failed ?? {};
    throw new LifecycleError(code, message, exitCode, approval);
  }

  close(): void {
    this.#socket.destroySoon();
  }
}
