import type { RefusalCode } from "../commands/decision.js";
import type { MasterKey } from "../keys/master-key.js";
import type { Head } from "../ledger/commit-tag.js";
import type { JobName } from "./jobs.js";

export interface WorkerSettings {
  readonly storeUrl: string;
  readonly master: MasterKey;
  /** Where the index files go. */
  readonly folder: string;
}

export interface JobRequest {
  readonly id: number;
  readonly tenant: string;
  readonly head: Head;
  readonly now: number;
  readonly job: JobName;
  readonly params: unknown;
  /** Throw the index away first. */
  readonly afresh: boolean;
}

/** An error loses its class on the way between threads. */
export type Failure =
  | { readonly kind: "refused"; readonly code: RefusalCode; readonly message: string }
  | { readonly kind: "fault"; readonly position: number; readonly problem: string }
  | { readonly kind: "bug"; readonly error: unknown };

export interface JobReply {
  readonly id: number;
  readonly answer?: unknown;
  readonly failure?: Failure;
}
