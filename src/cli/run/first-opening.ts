import { isPassing } from "../../client/transport.js";
import type { Opening } from "../../sandbox-cli/opening.js";
import { pendingExit } from "../../sandbox-cli/waiting.js";
import { announce, approvalLink, askPatiently, heldBy, type Requester } from "../approvals/requester.js";
import type { WaitFlags } from "../approvals/wait-flags.js";
import { CliError } from "../io/errors.js";
import type { HeldGrant } from "./held-grant.js";

/** The code of an opening whose approval ended with its grant, so that no later run can join it. */
export const heldOpening = "opening_held";

/** Opens the program's sandboxes. While people decide, the grant is renewed, and the program then gets all of its `ttl`. */
export async function firstOpening(
  requester: Requester,
  held: HeldGrant,
  sandboxes: string[],
  { wait = 0, reason }: WaitFlags,
): Promise<Opening> {
  let waited = false;
  const open = async (): Promise<Opening> => {
    await (waited ? held.renewOnce() : held.stopRenewing());
    return requester.client.opening(await held.token(), sandboxes, reason).catch((error: unknown) => {
      waited = heldBy(error) !== undefined;
      if (wait > 0 && (waited || isPassing(error))) held.keepRenewing();
      throw error;
    });
  };
  return askPatiently(
    open,
    {
      seconds: wait,
      isPassing,
      poll: (id, timeout) => held.approvalState(id, timeout),
      onHeld: (id) => announce(requester, id),
    },
    (id) => approvalLink(requester, id),
  ).catch((error: unknown) => {
    if (!(error instanceof CliError && error.code === "approval_required")) throw error;
    const message =
      `opening ${sandboxes.join(", ")} needs approval, and ${error.approval} ends undecided with this run. ` +
      `Give people ${wait > 0 ? "more " : ""}time with: txco run --wait DURATION`;
    throw new CliError(heldOpening, message, pendingExit, error.approval);
  });
}
