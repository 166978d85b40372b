import { reply } from "../../commands/decision.js";
import type { Denied } from "../../commands/grants/grant-use.js";
import { issueToken } from "../../commands/grants/run-grants.js";
import { usableGrant } from "../../commands/grants/usable-grant.js";
import { type Presentation, type RefusalReason, variablesPerOpeningMax } from "../../events/grants/requests.js";
import { asRefused, type Requester } from "../../runtime/op.js";
import { heldAnswer } from "../approvals/held-answer.js";
import type { GrantUses } from "../grants/grant-uses.js";
import { nothingReleased, type Released } from "../grants/released.js";
import { type SignedToken, signIssued } from "../grants/run-tokens.js";
import { WorkspaceError } from "./errors.js";

export interface Wanted {
  readonly grant: string;
  readonly stack: string;
  readonly workspace: string;
  readonly sandboxes: readonly string[];
}

export interface HandedOver extends SignedToken, Released {}

/** What a rule may be told. Why a sandbox was refused is only in the trace. */
const causes: Partial<Record<RefusalReason, string>> = {
  unknown_grant: "there is no such run grant in this tenant",
  expired: "the run grant has ended (expired); mint a new one",
  closed: "the run grant has ended (closed); mint a new one",
  superseded: "the run grant has ended (superseded); use its run's newest",
  revoked: "the run grant has ended (revoked)",
  credential_ended: "the credential that minted the run grant has expired; mint a new one",
  not_admitted: "the files no longer admit the person or workload that minted the run grant",
  clock_skew: "the run grant was issued in this node's future; check the nodes' clocks",
  tenant_suspended: "the tenant is suspended",
  not_requester: "the run grant was approved for whoever minted it, and not for a rule",
  unlinked_starter: "it needs approval, and who started the workload is not known",
  other_stack: "the run grant is another stack's",
  other_workspace: "the run grant was minted for another workspace, or for none; mint it WITH workspace",
  variable_conflict: "two of these sandboxes set the same variable",
  file_conflict: "two of these sandboxes need the same path",
  too_many_variables: `these sandboxes fill more than ${variablesPerOpeningMax} variables and files with secrets`,
};

function refusal(denied: Denied): WorkspaceError {
  const { reason, sandbox } = denied;
  const held = heldAnswer(denied);
  if (held !== undefined)
    return new WorkspaceError("grant_refused", `grant: ${held.error.message}`, held.error.approval);
  const what = reason === "sandbox_not_named" ? "is not one that the run grant names" : "was refused";
  return new WorkspaceError("grant_refused", `grant: ${causes[reason] ?? `sandbox "${sandbox}" ${what}`}`);
}

/** Opens a command's sandboxes and signs its token, or throws. */
export async function handOver(uses: GrantUses, requester: Requester, wanted: Wanted): Promise<HandedOver> {
  const { tenant, caller } = requester;
  try {
    const released = await openFor(uses, requester, wanted);
    return {
      ...released,
      ...(await signIssued(tenant, await tenant.ledger.submit(caller, issueToken(wanted.grant, "exec")))),
    };
  } catch (error) {
    const refused = asRefused(error);
    if (refused === undefined) throw error;
    const outage = refused.code === "store" || refused.code === "unavailable";
    throw new WorkspaceError(outage ? "grant_unavailable" : "grant_refused", `grant: ${refused.message}`);
  }
}

async function openFor(uses: GrantUses, requester: Requester, wanted: Wanted): Promise<Released> {
  const { grant, stack, workspace, sandboxes } = wanted;
  const presentation: Presentation = { grant, via: "exec", exec: { stack, workspace } };
  // With no sandbox there is no opening to record, unless the grant is refused.
  if (sandboxes.length === 0 && (await isUsable(requester, presentation))) return nothingReleased;
  const outcome = await uses.open(requester, presentation, sandboxes);
  if (outcome.status === "denied") throw refusal(outcome);
  return outcome;
}

function isUsable({ tenant: { ledger } }: Requester, presentation: Presentation): Promise<boolean> {
  return ledger.submit(ledger.ownCaller(), (state, context) =>
    reply(usableGrant(state, context, presentation) !== undefined),
  );
}
