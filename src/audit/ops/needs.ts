import type { Tenants } from "../../runtime/tenants.js";
import type { KnownOps } from "../../stacks/op-options.js";
import type { Audit } from "../audit.js";
import type { Scanner } from "../proof/scanner.js";
import type { Walks } from "../replay/walks.js";

/** What the ops that read history take from the node. Nothing that decides a request is given any of it. */
export interface AuditNeeds {
  readonly audit: Audit;
  readonly scanner: Scanner;
  readonly walks: Walks;
  readonly tenants: Tenants;
  readonly knownOps: KnownOps;
  readonly stopping: AbortSignal;
}
