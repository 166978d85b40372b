import { resourcesPerGrantMax } from "../../commands/grants/mint.js";
import { depthMax, type MintRequest } from "../../events/grants/grants.js";
import type { LedgerEvent } from "../../events/index.js";
import { appStack, owningStack, type Sandbox } from "../../events/names.js";
import { canonicalRequest, resourcesOf } from "../../projections/grants/run-grants.js";
import { keyOf } from "../../projections/table.js";
import { compileStack } from "../../stacks/index.js";
import { roleOf } from "../../stacks/layout.js";
import { subjects } from "../index/fold-changes.js";
import { who } from "../story/line.js";
import { failed, type MintEvent, type Past, passed, stackThen, txco } from "./past.js";
import type { Check, Explanation } from "./shapes.js";
import { disabledCheck, liveCheck, mintCommand, standingCheck, tenantCheck } from "./shared-checks.js";

type Outcome = MintEvent | LedgerEvent<"MintRefused">;

const sandboxesNamedMax = 20;

async function keyCheck(past: Past, { actor, data }: Outcome): Promise<Check[]> {
  const used = data.idempotency_key && past.today.mintKeys.get(keyOf(actor.id ?? "", data.idempotency_key));
  const earlier = used && used.request !== canonicalRequest(data) && (await past.mintOf(used.grant));
  const fix = { text: "Send a new Idempotency-Key for each different mint." };
  return earlier ? [failed("key", "the Idempotency-Key had been used with other parameters", [earlier], fix)] : [];
}

async function runnerCheck(past: Past, { actor, data }: Outcome): Promise<Check[]> {
  const issued = actor.kind === "runner" && (await past.last<"CredentialIssued">(subjects.credential(actor.id ?? "")));
  if (!issued) return [];
  const { principal, allow = [], node_class = "unreviewed" } = issued.data;
  const terms = `the runner credential mints for ${principal}, with ${allow.join(", ")}, on ${node_class} nodes`;
  const beyond = [
    ...(data.principal === principal ? [] : [data.principal]),
    ...data.allow.filter((name) => !allow.includes(name)),
    ...(data.node_class === "reviewed" && node_class !== "reviewed" ? ["a reviewed node"] : []),
  ];
  if (beyond.length === 0) return [passed("credential", terms, [issued])];
  const wider = `--principal ${data.principal} --allow ${data.allow.join(",")} --node-class ${data.node_class}`;
  const command = txco(past, `auth token create --role runner --stack ${data.stack} ${wider}`);
  const fix = { text: "Ask for less, or have an admin make a credential that covers it.", command };
  return [failed("credential", `${terms}; it asked for ${beyond.join(", ")}`, [issued], fix)];
}

async function sandboxesThen(past: Past, { stack: minter, allow }: MintRequest): Promise<[Check, Sandbox[]]> {
  const stack = appStack(minter);
  const { event, paths, read } = await stackThen(past, stack);
  const declarations = paths.flatMap((path) => {
    const role = roleOf(path);
    return role.kind === "sandbox" ? [{ path, name: role.name }] : [];
  });
  const asked = declarations.filter(({ name }) => allow.includes(name)).map(({ path }) => [path, read(path)]);
  const declared = compileStack(stack, Object.fromEntries(asked)).stack.sandboxes;
  const sandboxes = allow.flatMap((name) => declared.get(name) ?? []);
  const missing = allow.filter((name) => !declared.has(name));
  if (missing.length > 0) {
    const has =
      declarations
        .slice(0, sandboxesNamedMax)
        .map(({ name }) => name)
        .join(", ") || "none";
    const more = declarations.length > sandboxesNamedMax ? ", and more" : "";
    const wanted = missing.map((name) => `${stack}/SANDBOXES/${name}.yaml`).join(" and ");
    const fix = { text: `Check the name, or add ${wanted} and apply it.`, command: txco(past, "apply") };
    const detail = `the stack ${stack} declared no sandbox ${missing.join(", ")} (it had: ${has}${more})`;
    return [failed("sandbox", detail, [event], fix), sandboxes];
  }
  if (resourcesOf(sandboxes).length > resourcesPerGrantMax) {
    const detail = `the sandboxes name more than ${resourcesPerGrantMax} secrets and capabilities`;
    return [failed("sandbox", detail, [event], { text: "Split the work over several run grants." }), []];
  }
  return [passed("sandbox", `the stack ${stack} declared ${allow.join(", ")}`, [event]), sandboxes];
}

async function principalCheck(past: Past, { stack, principal }: MintRequest): Promise<Check> {
  const event = await past.last(subjects.principal(principal));
  if (event === undefined) {
    const make = principal.startsWith("user:") ? "user create EMAIL" : `principal create ${principal}`;
    const fix = { text: "Check the name, or make the principal.", command: txco(past, `${make} --stack ${stack}`) };
    return failed("principal", `there was no principal ${principal}`, [], fix);
  }
  const manager = past.today.principals.get(principal)?.stack;
  if (manager !== owningStack(stack)) {
    const fix = { text: `Mint as the stack ${manager}, or use a principal that ${owningStack(stack)} manages.` };
    return failed("principal", `${principal} is managed by ${manager}, not by ${owningStack(stack)}`, [event], fix);
  }
  const disabled = await disabledCheck(past, "principal", principal);
  return disabled ?? passed("principal", `${principal} was enabled, and ${manager} manages it`, [event]);
}

function standingChecks(past: Past, { principal, stack }: MintRequest, sandboxes: Sandbox[]): Promise<Check[]> {
  const holdings = resourcesOf(sandboxes).map((resource) =>
    resource.startsWith("secret:")
      ? { principal, kind: "secret" as const, name: resource.slice("secret:".length) }
      : { principal, kind: "capability" as const, name: resource },
  );
  return Promise.all(holdings.map((holding) => standingCheck(past, holding, stack)));
}

function narrowingCheck(past: Past, { actor, data }: Outcome, parent: MintEvent, sandboxes: Sandbox[]): Check {
  const fail = (detail: string, text: string): Check => failed("narrowing", detail, [parent], { text });
  const lineage = [];
  for (let id = data.parent; id !== undefined; id = lineage.at(-1)?.parent) lineage.push(past.today.runGrants.get(id));
  const minter = owningStack(parent.data.stack);
  const named = resourcesOf(parent.data.sandboxes);
  const beyond = resourcesOf(sandboxes).filter((resource) => !named.includes(resource));

  if (minter !== owningStack(data.stack)) return fail(`the stack ${minter} minted the parent`, `Mint as ${minter}.`);
  if (actor.kind === "runner" && actor.id !== parent.actor.id) {
    return fail("a runner narrows only the grants that it minted", "Use the credential that minted the parent.");
  }
  if (lineage.length > depthMax) {
    return fail(`a run grant is narrowed at most ${depthMax} times`, "Narrow from a grant higher in the chain.");
  }
  if (beyond.length > 0) {
    const text = "A child never has more than its parent. Ask for less, or mint the parent with these sandboxes too.";
    return fail(`the parent does not name ${beyond.join(", ")}`, text);
  }
  if (lineage.some((grant) => grant?.run === data.run)) {
    return fail(`an ancestor has the run name ${data.run}`, `Give the child its own, such as ${data.run}/step.`);
  }
  return passed("narrowing", "the parent names all that the child asked for");
}

async function parentChecks(past: Past, outcome: Outcome, sandboxes: Sandbox[]): Promise<Check[]> {
  const { data } = outcome;
  if (data.parent === undefined) return [];
  const parent = await past.mintOf(data.parent);
  if (parent === undefined) {
    const fix = { text: "Name a live run grant as the parent.", command: txco(past, "delegate list --live") };
    return [failed("parent", `there was no run grant ${data.parent}`, [], fix)];
  }
  const { spent, last } = await past.spending(data.parent);
  const left = Math.max(0, parent.data.budget - spent);
  const detail = `the child asked for a budget of ${data.budget}, and the parent had ${left} left`;
  const fix =
    left === 0
      ? { text: "Mint the parent again with a larger --budget; a child's is never refunded." }
      : { text: "Ask for no more than is left.", command: mintCommand(past, { ...data, budget: left }) };
  return [
    await liveCheck(past, "parent", parent, outcome.at),
    narrowingCheck(past, outcome, parent, sandboxes),
    data.budget <= left ? passed("budget", detail, [last]) : failed("budget", detail, [last ?? parent], fix),
  ];
}

async function runCheck(past: Past, { actor, at, data }: Outcome): Promise<Check> {
  const previous = await past.lastMintOfRun(data.stack, data.run);
  if (previous === undefined) return passed("run", `the run ${data.run} was new`);
  const { principal, generation } = previous.data;
  if (actor.kind === "runner" && principal !== data.principal && (await liveCheck(past, "", previous, at)).passed) {
    return failed("run", `the run ${data.run} was live for ${principal}`, [previous], { text: "Use another --run." });
  }
  const detail = `the run ${data.run} had reached generation ${generation}`;
  if ((data.asked_generation ?? generation + 1) > generation) return passed("run", detail, [previous]);
  const fix = { text: "Ask for a later generation, or for none.", command: mintCommand(past, data) };
  return failed("run", `${detail}, and the mint asked for ${data.asked_generation}`, [previous], fix);
}

function outcomeOf(outcome: Outcome, events: readonly LedgerEvent[]): string[] {
  if (outcome.type === "MintRefused") return ["No grant was minted, and nothing was charged."];
  const { grant, generation, budget, expires_at, parent } = outcome.data;
  return [
    `Minted ${grant}: generation ${generation}, budget ${budget}, until ${expires_at}.`,
    ...(parent === undefined ? [] : [`The parent was charged ${budget}.`]),
    ...events.flatMap(({ type, data }) => (type === "RunGrantClosed" ? `It superseded ${data.grant}.` : [])),
  ];
}

/** The decider stops at its first refusal. This shows every check, so that all can be put right at once. */
export async function explainMint(past: Past, outcome: Outcome, events: readonly LedgerEvent[]): Promise<Explanation> {
  const { data, actor, position, at } = outcome;
  const [declared, sandboxes] = await sandboxesThen(past, data);
  const checks = [
    ...(await keyCheck(past, outcome)),
    await tenantCheck(past),
    ...(await runnerCheck(past, outcome)),
    declared,
    await principalCheck(past, data),
    ...(await standingChecks(past, data, sandboxes)),
    ...(await parentChecks(past, outcome, sandboxes)),
    await runCheck(past, outcome),
  ];
  const { principal, run } = data;
  const wanted = `a run grant for ${principal} (run ${run}) to open ${data.allow.join(", ")}`;
  const common = {
    kind: "mint",
    position,
    at,
    principal,
    run,
    checks,
    requests: [],
    outcome: outcomeOf(outcome, events),
  };
  if (outcome.type !== "MintRefused") {
    return {
      ...common,
      summary: `${who(actor)} minted ${wanted}.`,
      verdict: "allow",
      grant: outcome.data.grant,
      fixes: [],
    };
  }
  const reason = outcome.data.code;
  const why = checks.find((check) => !check.passed)?.detail ?? reason;
  const fixes = checks.flatMap(({ fix }) => fix ?? []);
  return { ...common, summary: `${who(actor)} could not mint ${wanted}: ${why}.`, verdict: "refuse", reason, fixes };
}
