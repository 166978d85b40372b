import { grantRefusal } from "../../commands/grants/request.js";
import { type Presentation, type RefusalReason, variablesPerOpeningMax } from "../../events/grants/requests.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import { asRefused } from "../../runtime/op.js";
import { type Denied, open, type Presenter } from "../grants/grant-uses.js";
import { type IssuedToken, issueRunToken } from "../grants/run-tokens.js";
import { WorkspaceError } from "./errors.js";

export interface Wanted {
  readonly grant: string;
  readonly stack: string;
  readonly workspace: string;
  readonly sandboxes: readonly string[];
}

export interface HandedOver extends IssuedToken {
  readonly env: ReadonlyMap<string, SecretBytes>;
}

/** What a rule may be told. Why a sandbox was refused is only in the trace. */
const causes: Partial<Record<RefusalReason, string>> = {
  unknown_grant: "there is no such run grant in this tenant",
  expired: "the run grant has ended (expired); mint a new one",
  closed: "the run grant has ended (closed); mint a new one",
  superseded: "the run grant has ended (superseded); use its run's newest",
  revoked: "the run grant has ended (revoked)",
  clock_skew: "the run grant was issued in this node's future; check the nodes' clocks",
  tenant_suspended: "the tenant is suspended",
  other_stack: "the run grant is another stack's",
  other_workspace: "the run grant was minted for another workspace, or for none; mint it WITH workspace",
  variable_conflict: "two of these sandboxes set the same variable",
  too_many_variables: `these sandboxes set more than ${variablesPerOpeningMax} variables`,
};

function refusal({ reason, sandbox }: Denied): WorkspaceError {
  const what = reason === "sandbox_not_named" ? "is not one that the run grant names" : "was refused";
  return new WorkspaceError("grant_refused", `grant: ${causes[reason] ?? `sandbox "${sandbox}" ${what}`}`);
}

/** Opens a command's sandboxes and signs its token, or throws. */
export async function handOver(presenter: Presenter, wanted: Wanted): Promise<HandedOver> {
  const { grant: id, stack } = wanted;
  try {
    const env = await openFor(presenter, wanted);
    return { env, ...(await issueRunToken(presenter.tenant, presenter.caller, { stack, id, purpose: "exec" })) };
  } catch (error) {
    const refused = asRefused(error);
    if (refused === undefined) throw error;
    const outage = refused.code === "store" || refused.code === "unavailable";
    throw new WorkspaceError(outage ? "grant_unavailable" : "grant_refused", `grant: ${refused.message}`);
  }
}

async function openFor(presenter: Presenter, wanted: Wanted): Promise<HandedOver["env"]> {
  const { grant, stack, workspace, sandboxes } = wanted;
  const presentation: Presentation = { grant, via: "exec", exec: { stack, workspace } };
  // With no sandbox there is no opening to record, unless the grant is refused.
  if (sandboxes.length === 0 && (await isUsable(presenter, presentation))) return new Map();
  const outcome = await open(presenter, { presentation, sandboxes });
  presenter.chassis.metrics.requests.inc({ outcome: outcome.status });
  if (outcome.status === "denied") throw refusal(outcome);
  return outcome.env;
}

function isUsable({ tenant }: Presenter, presentation: Presentation): Promise<boolean> {
  return tenant.ledger.read((state, now) => {
    const grant = state.runGrants.get(presentation.grant);
    return grant !== undefined && grantRefusal(state, grant, presentation, now) === undefined;
  });
}
