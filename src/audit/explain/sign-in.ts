import type { LedgerEvent } from "../../events/index.js";
import { tenantStackName } from "../../events/names.js";
import { type UnrecordedRefusal, unrecordedRefusalsMax } from "../../runtime/unrecorded-refusals.js";
import { storyOf } from "../story/index.js";
import { whySignInRefused } from "../story/people.js";
import { failed, type Past, passed, stackThen, txco } from "./past.js";
import type { Explained, Explanation, Fix } from "./shapes.js";

function fixOf(past: Past, { reason, person, entry }: LedgerEvent<"SignInRefused">["data"]): Fix {
  if (reason === "person_disabled")
    return { text: "If they should have access again:", command: txco(past, `person enable ${person}`) };
  if (reason === "no_entry") {
    return {
      text: `If this job should have access, ${entry ? `change ${entry} or ` : ""}add an entry for it, and apply that.`,
    };
  }
  return {
    text: "Add the person with the email that their issuer has verified.",
    command: txco(past, "person add HANDLE --email EMAIL"),
  };
}

export async function explainSignIn(
  past: Past,
  event: LedgerEvent<"SignedIn" | "SignInRefused">,
): Promise<Explanation> {
  const causes = [(await stackThen(past, tenantStackName)).event];
  const token = passed(
    "token",
    `the token was genuine, current and meant for this chassis, by the issuer ${event.data.issuer}`,
    causes,
  );
  const common = {
    kind: "sign-in",
    position: event.position,
    at: event.at,
    summary: `${storyOf(event)}.`,
    requests: [],
  };
  if (event.type === "SignedIn")
    return { ...common, verdict: "allow", checks: [token], outcome: [`Issued ${event.data.credential}.`], fixes: [] };
  const fix = fixOf(past, event.data);
  const checks = [token, failed("entry", whySignInRefused(event.data), [], fix)];
  return {
    ...common,
    verdict: "refuse",
    reason: event.data.reason,
    checks,
    outcome: ["No credential was issued."],
    fixes: [fix],
  };
}

export function explainUnrecorded(rid: string, { reason, detail, fix, at, position }: UnrecordedRefusal): Explained {
  const fixes = fix === undefined ? [] : [{ text: fix }];
  const decision: Explanation = {
    kind: "sign-in",
    position,
    unrecorded: true,
    at,
    summary: `a token was refused a sign-in: ${detail}.`,
    verdict: "refuse",
    reason,
    checks: [{ name: "token", passed: false, detail, causes: [], fix: fixes[0] }],
    requests: [],
    outcome: [
      "No credential was issued, and the ledger has no event of it.",
      `This comes from the memory of one node, which keeps a tenant's last ${unrecordedRefusalsMax} such refusals until it stops.`,
    ],
    fixes,
  };
  return { rid, count: 1, items: [decision], omitted: 0, events: [] };
}
