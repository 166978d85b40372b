import type { HardCheck, HardCheckName } from "../../commands/grants/hard-checks.js";
import type { LedgerEvent } from "../../events/index.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { subjects } from "../index/fold-changes.js";
import type { UseType } from "../replay/replayers.js";
import { reasonInWords } from "../story/requests.js";
import { wordOriginCheck, wordPathCheck } from "./network-checks.js";
import { failed, type MintEvent, type Past, passed } from "./past.js";
import type { Check } from "./shapes.js";
import { liveCheck, mintAnew, tenantCheck } from "./shared-checks.js";

/** One use of a run grant, with the grant as it stood then. */
export interface PastUse {
  readonly past: Past;
  readonly outcome: LedgerEvent<UseType>;
  readonly grant: RunGrant;
  readonly mint: MintEvent;
}

/** Says a check in words, with its causes and its cure. Most are worth a line only when they fail. */
type Wording = (check: HardCheck, use: PastUse) => Promise<Check | undefined>;

const wordings: Record<HardCheckName, Wording> = {
  grant: ({ fault }, { past, grant, mint }) => liveCheck(past, "grant", fault === undefined, grant, mint),

  tenant: ({ fault }, { past }) => tenantCheck(past, fault === undefined),

  async sandbox({ fault, subjects: unnamed = [] }, { past, mint, outcome: { data } }) {
    if (fault === undefined)
      return passed("sandbox", `the grant names ${"sandboxes" in data ? data.sandboxes.join(", ") : ""}`);
    const { allow } = mint.data;
    const text = "Check the name. A grant never widens, so to add a sandbox, mint again (for `txco run`, add --allow).";
    const fix = mintAnew(past, mint, text, { allow: [...allow, ...unnamed] });
    return failed("sandbox", `the grant names ${allow.join(", ")}, and not ${unnamed.join(", ")}`, [mint], fix);
  },

  async credential({ fault, subjects: [id = ""] = [] }, { past, grant }) {
    if (fault === undefined) return undefined;
    const revoked = await past.last(subjects.revocation(id));
    const part = id === grant.credential ? "minted the grant" : "fetched this token";
    const detail = `the credential ${id}, which ${part}, had ${revoked ? "been revoked" : "expired"}`;
    const text = "A token ends with its credential. If the work should go on, get another with a live credential.";
    return failed("credential", detail, [revoked ?? (await past.last(subjects.credential(id)))], { text });
  },

  entry: async ({ fault, subjects: [why] = [] }, { mint }) =>
    fault &&
    failed("entry", `the files no longer admitted whoever minted the grant or fetched its token: ${why}`, [mint], {
      text: "See what you may run with `txco whoami`.",
    }),

  stack: async ({ fault }, { grant, mint, outcome: { data } }) =>
    fault &&
    failed("stack", `${grant.stack} minted the grant, but a rule of ${data.exec?.stack} used it`, [mint], {
      text: `Mint the grant in ${data.exec?.stack}, or run the command from ${grant.stack}.`,
    }),

  async workspace({ fault }, { grant: { stack, workspace }, mint, outcome }) {
    const { exec } = outcome.data;
    const meant = `the grant was for ${workspace ? `the workspace ${workspace}` : "no workspace"} of ${stack}`;
    const text = `In the stack ${exec?.stack}, mint WITH workspace = "${exec?.workspace}".`;
    return (
      fault &&
      failed("workspace", `${meant}, but the command ran in ${exec?.workspace} of ${exec?.stack}`, [mint], { text })
    );
  },

  clock: async ({ fault }, { mint, outcome }) =>
    fault &&
    failed("clock", `the grant was issued at ${mint.at}, over a minute ahead of this node's ${outcome.at}`, [mint], {
      text: "Set the nodes' clocks right, then try again.",
    }),

  origin: async ({ fault }, { past, mint, outcome: { data } }) =>
    "origin" in data ? wordOriginCheck(past, mint, data, fault === undefined) : undefined,

  path: async (_check, { past, mint, outcome: { data } }) =>
    "origin" in data ? wordPathCheck(past, mint, data) : undefined,

  variables: async ({ fault }, { mint }) =>
    fault && failed("variables", reasonInWords[fault], [mint], { text: "Open these sandboxes for separate programs." }),
};

export function wordHardCheck(check: HardCheck, use: PastUse): Promise<Check | undefined> {
  return wordings[check.name](check, use);
}
