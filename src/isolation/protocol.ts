// What a launcher and the supervisor, which is its helper inside, agree on. Each message is one line of JSON.

/** A folder in memory, for the sandboxes' files and the like. */
export const privateFolder = "/run/txco";
export const terminalInside = "/dev/console";
/** Each run has a loopback of its own, so the port only has to be one that the work's own servers leave alone. */
export const bridgePort = 13_128;
/** The supervisor's descriptors that become the program's stdin, stdout and stderr. */
export const programDescriptors = [3, 4, 5] as const;

/** Names, each with its bytes in base64. */
export type Encoded = readonly (readonly [name: string, base64: string])[];

/**
 * The launcher's first message. After it, an empty line answers `started` or `stopped`. Once `started` is answered, any
 * other line is `Encoded`: new bytes for some of the files.
 */
export interface Order {
  readonly argv: string[];
  readonly env: Record<string, string>;
  readonly exactEnv: Encoded;
  readonly cwd: string;
  /** To be written first, by their paths inside. */
  readonly files: Encoded;
  /** The socket that `bridgePort` leads to. */
  readonly bridge?: string | undefined;
  readonly prelude?: readonly string[] | undefined;
  /** Whether the terminal is to be the program's controlling one, and whether it can be stopped there. */
  readonly terminal?: "controlling" | "job_control" | undefined;
}

/** The pids are those that the work sees. */
export type Report =
  | { readonly event: "ready" }
  | { readonly event: "started"; readonly pid: number; readonly session: number }
  | { readonly event: "failed"; readonly code: string; readonly message: string }
  | { readonly event: "stopped"; readonly signal: NodeJS.Signals }
  | { readonly event: "ended"; readonly exitCode: number; readonly signal?: NodeJS.Signals | undefined };
