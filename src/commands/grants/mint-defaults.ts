import type { Actor } from "../../events/fields.js";
import type { MintRequest } from "../../events/grants/grants.js";
import { appStack, leasedBy, releasedBy } from "../../events/names.js";
import type { State } from "../../projections/state.js";
import type { ActorEntry } from "../../stacks/access/access-file.js";
import { admission, entriesFor } from "../identity/admission.js";
import { identityOf } from "../identity/identities.js";
import { catalogueOf } from "../stacks/catalogue.js";

/** A mint's parameters, less those that have a default. `opens` are the sandboxes that will be opened at once. */
export type AskedMint = Omit<MintRequest, "ttl" | "budget" | "node_class"> &
  Partial<Pick<MintRequest, "ttl" | "budget" | "node_class">> & { readonly opens?: readonly string[] | undefined };

/** The node's defaults, in seconds and calls. */
export interface MintDefaults {
  readonly ttl: number;
  readonly budget: number;
  readonly budgetMax: number;
}

/** Fills in what a mint leaves out: from the node, from what its opening costs, and within the entry that admits it. */
export function withDefaults(
  state: State,
  actor: Actor,
  now: number,
  { opens, ...asked }: AskedMint,
  defaults: MintDefaults,
): MintRequest {
  const catalogue = catalogueOf(state);
  const identity = identityOf(state, actor);
  const declared = catalogue.stack(appStack(asked.stack))?.sandboxes;
  const opened = (opens ?? (identity ? asked.allow : [])).flatMap((name) => declared?.get(name) ?? []);
  const cost = opened.flatMap(releasedBy).length + opened.flatMap(leasedBy).length;
  const within = ({ ttl, budget, node_class }: Partial<ActorEntry>): MintRequest => ({
    ...asked,
    node_class: asked.node_class ?? node_class ?? "unreviewed",
    ttl: asked.ttl ?? Math.min(defaults.ttl, ttl ?? defaults.ttl),
    budget: asked.budget ?? Math.min(Math.max(defaults.budget, cost), defaults.budgetMax, budget ?? defaults.budgetMax),
  });

  const principal = catalogue.access.principals.get(asked.principal);
  if (identity === undefined || principal === undefined) return within({});
  const entries = entriesFor(catalogue.access, principal, identity).map(({ who }) => who);
  // A reviewed node is handed more, so an entry that allows one goes first.
  const requests = entries.toSorted((a, b) => a.node_class.localeCompare(b.node_class)).map(within);
  return (
    requests.find((request) => admission(catalogue.access, identity, request, now).entry) ?? requests[0] ?? within({})
  );
}
