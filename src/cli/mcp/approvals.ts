import * as z from "zod";
import { decisionOn } from "../../sandbox-cli/waiting.js";
import type { WorkLink } from "../capabilities/work-link.js";

/** Clients give up on a call after a minute. */
const waitSecondsMax = 50;

export const reasonDescription = "Why you ask. People read it if they have to approve the call";
export const reasonInput = z.string().optional().describe(reasonDescription);

export const waitInput = z.strictObject({
  id: z.string().describe("The approval that a held call named, such as apr_01J9ZK3V7Q"),
  timeout: z.number().min(0).optional().describe(`Seconds to wait: ${waitSecondsMax} by default, and at most`),
});

const nextSteps: Record<string, string> = {
  pending: "Nobody has decided yet. Call wait_for_approval again, or do other work first.",
  approved: "Repeat the held call now, with exactly the same arguments. It goes through once.",
  used: "The approved call has been made already. Making it again needs a new approval.",
  expired: "It was not decided, or not used, in time. Repeating the call asks for a new approval.",
};

export async function waitForApproval(
  link: WorkLink,
  { id, timeout = waitSecondsMax }: z.infer<typeof waitInput>,
  cancelled: AbortSignal,
): Promise<object> {
  const state = await decisionOn(id, Date.now() + Math.min(timeout, waitSecondsMax) * 1000, link.polling(cancelled));
  return { id, state, next: nextSteps[state] ?? "Do not repeat the call. Tell whoever runs you." };
}
