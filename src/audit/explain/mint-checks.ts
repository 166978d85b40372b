import {
  generationLeapMax,
  type MintCheck,
  type MintCheckName,
  type MintReview,
  resourcesPerGrantMax,
} from "../../commands/grants/mint-checks.js";
import { isSignedIn } from "../../commands/identity/identities.js";
import { depthMax } from "../../events/grants/grants.js";
import type { LedgerEvent } from "../../events/index.js";
import { appStack, owningStack } from "../../events/names.js";
import { namedBy, type RunGrant } from "../../projections/grants/run-grants.js";
import { roleOf } from "../../stacks/layout.js";
import { subjects } from "../index/fold-changes.js";
import { failed, type MintEvent, type Past, passed, stackThen, txco } from "./past.js";
import type { Check } from "./shapes.js";
import { disabledCheck, liveCheck, mintCommand, standingCheck, tenantCheck } from "./shared-checks.js";

const sandboxesNamedMax = 20;

/** One mint, as the decider saw it. */
export interface ReviewedMint {
  readonly past: Past;
  readonly outcome: MintEvent | LedgerEvent<"MintRefused">;
  readonly review: MintReview;
}

/** Says a check in words, with its causes and its cure. Undefined for one that is not worth a line. */
type Wording<Name extends MintCheckName> = (check: MintCheck<Name>, mint: ReviewedMint) => Promise<Check | undefined>;

const key: Wording<"key"> = async ({ subjects: [earlier = ""] = [] }, { past }) =>
  failed("key", "the Idempotency-Key had been used with other parameters", [await past.mintOf(earlier)], {
    text: "Send a new Idempotency-Key for each different mint.",
  });

const credential: Wording<"credential"> = async ({ declined }, { past, outcome: { actor, data } }) => {
  if (isSignedIn(actor)) {
    const causes = [
      await past.last(subjects.credential(actor.id ?? "")),
      (await stackThen(past, appStack(data.stack))).event,
    ];
    if (declined === undefined)
      return passed("entry", `${("entry" in data && data.entry) || "an entry"} admitted it`, causes);
    const text = `Ask for less, or have ${appStack(data.stack)}/ACCESS.yaml changed. To see what you may run:`;
    return failed("entry", declined.refusal.message, causes, { text, command: txco(past, "whoami") });
  }
  const issued = actor.kind === "runner" && (await past.last<"CredentialIssued">(subjects.credential(actor.id ?? "")));
  if (!issued) return undefined;
  const { principal, allow = [], node_class = "unreviewed" } = issued.data;
  const terms = `the runner credential mints for ${principal}, with ${allow.join(", ")}, on ${node_class} nodes`;
  if (declined === undefined) return passed("credential", terms, [issued]);
  const asked = `${data.principal}, with ${data.allow.join(", ")}, on a${data.node_class === "reviewed" ? "" : "n"} ${data.node_class} node`;
  const wider = `--principal ${data.principal} --allow ${data.allow.join(",")} --node-class ${data.node_class}`;
  const command = txco(past, `auth token create --role runner --stack ${data.stack} ${wider}`);
  const fix = { text: "Ask for less, or have an admin make a credential that covers it.", command };
  return failed("credential", `${terms}; it asked for ${asked}`, [issued], fix);
};

const sandbox: Wording<"sandbox"> = async ({ fault, subjects: missing = [] }, { past, outcome: { data } }) => {
  const stack = appStack(data.stack);
  const { event, paths } = await stackThen(past, stack);
  if (fault === undefined) return passed("sandbox", `the stack ${stack} declared ${data.allow.join(", ")}`, [event]);
  if (fault === "too_many_resources") {
    const detail = `the sandboxes name more than ${resourcesPerGrantMax} secrets and capabilities`;
    return failed("sandbox", detail, [event], { text: "Split the work over several run grants." });
  }
  const names = paths.map(roleOf).flatMap((role) => (role.kind === "sandbox" ? role.name : []));
  const had = `${names.slice(0, sandboxesNamedMax).join(", ") || "none"}${names.length > sandboxesNamedMax ? ", and more" : ""}`;
  const wanted = missing.map((name) => `${stack}/SANDBOXES/${name}.yaml`).join(" and ");
  const fix = { text: `Check the name, or add ${wanted} and apply it.`, command: txco(past, "apply") };
  return failed(
    "sandbox",
    `the stack ${stack} declared no sandbox ${missing.join(", ")} (it had: ${had})`,
    [event],
    fix,
  );
};

const principal: Wording<"principal"> = async ({ fault }, { past, outcome }) => {
  const { stack, principal: name } = outcome.data;
  const event = await past.last(subjects.principal(name));
  const manager = past.today.principals.get(name)?.stack;
  switch (fault) {
    case undefined:
      return passed("principal", `${name} was enabled, and ${manager} manages it`, [event]);
    case "disabled":
      return disabledCheck(past, "principal", name);
    case "other_stack":
      return failed("principal", `${name} is managed by ${manager}, not by ${owningStack(stack)}`, [event], {
        text: `Mint as the stack ${manager}, or use a principal that ${owningStack(stack)} manages.`,
      });
    case "unknown": {
      const make = name.startsWith("user:") ? "user create EMAIL" : `principal create ${name}`;
      const fix = { text: "Check the name, or make the principal.", command: txco(past, `${make} --stack ${stack}`) };
      return failed("principal", `there was no principal ${name}`, [], fix);
    }
  }
};

const standing: Wording<"standing"> = ({ fault, subjects: [resource = ""] = [] }, { past, outcome: { data } }) =>
  standingCheck(past, fault === undefined, { principal: data.principal, ...namedBy(resource) }, data.stack);

const parent: Wording<"parent"> = async ({ fault }, { past, outcome, review }) => {
  const mint = review.parent && (await past.mintOf(review.parent.id));
  if (review.parent && mint) return liveCheck(past, "parent", fault === undefined, review.parent, mint);
  const fix = { text: "Name a live run grant as the parent.", command: txco(past, "delegate list --live") };
  return failed("parent", `there was no run grant ${outcome.data.parent}`, [], fix);
};

const narrowing: Wording<"narrowing"> = async (
  { fault, subjects: beyond = [] },
  { past, outcome: { data }, review },
) => {
  if (fault === undefined) return passed("narrowing", "the parent names all that the child asked for");
  const minter = owningStack(review.parent?.stack ?? "");
  const words = {
    other_stack: [`the stack ${minter} minted the parent`, `Mint as ${minter}.`],
    other_credential: ["a runner narrows only the grants that it minted", "Use the credential that minted the parent."],
    depth: [`a run grant is narrowed at most ${depthMax} times`, "Narrow from a grant higher in the chain."],
    beyond_parent: [
      `the parent does not name ${beyond.join(", ")}`,
      "A child never has more than its parent. Ask for less, or mint the parent with these sandboxes too.",
    ],
    ancestor_name: [`an ancestor has the run name ${data.run}`, `Give the child its own, such as ${data.run}/step.`],
  } as const;
  const [detail, text] = words[fault];
  return failed("narrowing", detail, [await past.mintOf(data.parent ?? "")], { text });
};

const run: Wording<"run"> = async ({ fault }, { past, outcome: { data }, review: { previous } }) => {
  const causes = [previous && (await past.mintOf(previous.id))];
  const reached = `the run ${data.run} ${previous ? `had reached generation ${previous.generation}` : "was new"}`;
  if (fault === undefined) return passed("run", reached, causes);
  if (fault === "other_principal") {
    return failed(
      "run",
      `the run ${data.run} was live for ${previous?.identity?.person ?? previous?.principal}`,
      causes,
      {
        text: "Use another --run.",
      },
    );
  }
  const text = `Ask for a ${fault === "leap" ? `generation of at most ${generationLeapMax}` : "later generation"}, or for none.`;
  const detail = `${reached}, and the mint asked for ${data.asked_generation ?? "the next"}`;
  return failed("run", detail, causes, { text, command: mintCommand(past, data) });
};

const budget: Wording<"budget"> = async ({ fault }, { past, outcome: { data }, review }) => {
  const { id, budget: whole, spent } = review.parent as RunGrant;
  const { last } = await past.spending(id);
  const left = Math.max(0, whole - spent);
  const detail = `the child asked for a budget of ${data.budget}, and the parent had ${left} left`;
  if (fault === undefined) return passed("budget", detail, [last]);
  const fix =
    left === 0
      ? { text: "Mint the parent again with a larger --budget; a child's is never refunded." }
      : { text: "Ask for no more than is left.", command: mintCommand(past, { ...data, budget: left }) };
  return failed("budget", detail, [last ?? (await past.mintOf(id))], fix);
};

const tenant: Wording<"tenant"> = ({ fault }, { past }) => tenantCheck(past, fault === undefined);

const wordings: { readonly [Name in MintCheckName]: Wording<Name> } = {
  key,
  tenant,
  credential,
  sandbox,
  principal,
  standing,
  parent,
  narrowing,
  run,
  budget,
};

export function wordMintCheck<Name extends MintCheckName>(
  check: MintCheck<Name>,
  mint: ReviewedMint,
): Promise<Check | undefined> {
  return wordings[check.name](check, mint);
}
