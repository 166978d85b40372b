import type { OpContext } from "../../runtime/op.js";
import type { Tenants } from "../../runtime/tenants.js";
import type { UnrecordedRefusals } from "../../runtime/unrecorded-refusals.js";
import type { Audit } from "../audit.js";
import type { Scanner } from "../proof/scanner.js";
import type { Walks } from "../replay/walks.js";
import type { Witnesses } from "../witnesses/witnesses.js";

/** What only the keys can tell of people, since their emails and names are sealed. */
export interface People {
  /** It refuses a handle or email that is no person's. */
  handleOf(context: OpContext, given: string): Promise<string>;
  /** Of these people, or of all. An erased name is left out. */
  namesOf(context: OpContext, handles?: readonly string[]): Promise<Map<string, string>>;
}

/** What the ops that read history take from the node. Nothing that decides a request is given any of it. */
export interface AuditNeeds {
  readonly audit: Audit;
  readonly scanner: Scanner;
  readonly walks: Walks;
  readonly witnesses: Witnesses;
  readonly tenants: Tenants;
  readonly people: People;
  readonly unrecorded: UnrecordedRefusals;
  readonly stopping: AbortSignal;
}
