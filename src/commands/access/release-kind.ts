import type { HttpTarget } from "../../events/grants/requests.js";
import type { Identity } from "../../events/identity/people.js";
import type { NodeClass } from "../../events/names.js";

/** Past releases that were alike in all that access files bear on. */
export interface ReleaseKind {
  readonly principal: string;
  readonly stack: string;
  readonly nodeClass: NodeClass;
  readonly sandbox: string;
  /** Or `lease:SOURCE`. */
  readonly secret: string;
  /** Set if they were uses through the network. */
  readonly http?: HttpTarget | undefined;
  /** The terms of their run grants, if a person or workload minted those. */
  readonly admitted?:
    | { readonly identity: Identity; readonly allow: string[]; readonly ttl: number; readonly budget: number }
    | undefined;
  readonly count: number;
  /** When the last of them happened. */
  readonly last: number;
}
