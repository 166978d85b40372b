import { fallbackCapabilityStack } from "../../commands/grants/capability-call.js";
import type { Request } from "../../commands/grants/request.js";
import { sourceFor } from "../../commands/leases/sources.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import { scopeOf, tenantScope } from "../../events/fields.js";
import type { Checks, RefusalReason } from "../../events/grants/requests.js";
import type { LedgerEvent } from "../../events/index.js";
import { appStack } from "../../events/names.js";
import { resourceOf, resourcesOf } from "../../projections/grants/run-grants.js";
import { liveSecret, secretFor } from "../../projections/secrets.js";
import { subjects } from "../index/fold-changes.js";
import { secretLabel } from "../story/line.js";
import { failed, type MintEvent, type Past, passed, stackThen, txco, unlessDone } from "./past.js";
import type { Check } from "./shapes.js";
import { disabledCheck, mintAnew, standingCheck } from "./shared-checks.js";

/** One request, with its grant and what that had spent by then. */
export interface Asked {
  readonly past: Past;
  readonly mint: MintEvent;
  readonly request: Request;
  /** What the decider's checks give. */
  readonly checks: Checks;
  readonly reason: RefusalReason | undefined;
  readonly spent: number;
  readonly lastSpend: LedgerEvent | undefined;
}

/** The strictest pull policy that admits the grant's node. */
function pullNeededBy({ data }: MintEvent): string {
  return data.node_class === "reviewed" ? "reviewed" : "any";
}

function admits(pull: string | undefined, mint: MintEvent): boolean {
  return pull === "any" || pull === pullNeededBy(mint);
}

async function secretExists({ past, mint, request: { name, verb, secret } }: Asked): Promise<Check> {
  if (secret !== undefined) {
    const stored = await past.last(subjects.secret(secret));
    return passed("exists", `the current version was ${secretLabel(secret)}`, [stored]);
  }
  const stack = appStack(mint.data.stack);
  const scopes = [scopeOf(stack), tenantScope];
  const revokes = await Promise.all(scopes.map((scope) => past.last(subjects.secret({ name, scope }))));
  if (
    revokes[0]?.type === "SecretRevoked" &&
    revokes[0].data.blocks_fall_back &&
    revokes[1]?.type === "SecretVersionStored"
  ) {
    const command = txco(past, `secrets revoke ${name} --stack ${stack} --fall-back`);
    const fix = {
      text: `Store it again for ${stack}. Or, if the stack should get the tenant's secret instead:`,
      command,
    };
    const detail = `the stack's own ${name} had been revoked, and the tenant's does not stand in for it`;
    return failed(
      "exists",
      detail,
      [revokes[0]],
      unlessDone(secretFor(past.today, stack, name) !== undefined, "That has changed", fix),
    );
  }
  const detail = revokes.some(Boolean)
    ? `the secret ${name} had been revoked`
    : `neither the stack ${stack} nor the tenant had a secret ${name}`;
  const set = txco(past, `secrets set ${name}`);
  const command = `${set} && ${txco(past, `secrets policy ${name} --pull ${pullNeededBy(mint)}`)}`;
  const fix = verb
    ? { text: "Store the secret.", command: set }
    : { text: "Store the secret, and let this work pull it.", command };
  const stored = secretFor(past.today, stack, name) !== undefined;
  return failed("exists", detail, revokes, unlessDone(stored, `${name} has been stored`, fix));
}

async function capabilityExists({ past, request: { name }, checks }: Asked): Promise<Check> {
  const declarer = catalogueOf(past.today).capabilities.get(name)?.stack;
  if (!checks.exists) {
    const fix = { text: `Check the name, or declare it as STACK/CAPS/${name}.yaml.`, command: txco(past, "apply") };
    const detail = `no stack declared the capability ${name}, and there was no ${fallbackCapabilityStack} stack`;
    return failed("exists", detail, [], unlessDone(declarer !== undefined, `${name} has been declared`, fix));
  }
  const then = declarer === undefined ? undefined : await stackThen(past, declarer);
  return then?.paths.some((path) => path.startsWith(`CAPS/${name}.y`))
    ? passed("exists", `the stack ${declarer} declared ${name}`, [then?.event])
    : passed("exists", `a stack declared ${name}, or ${fallbackCapabilityStack} answered for it`);
}

async function sourceExists({ past, mint, request: { name, source } }: Asked): Promise<Check> {
  const stack = appStack(mint.data.stack);
  const applied = [await past.last(subjects.stack(stack))];
  if (source !== undefined)
    return passed("exists", `the stack ${stack} declared the ${source.kind} source ${name}`, applied);
  const fix = { text: `Declare it as ${stack}/SOURCES/${name}.yaml.`, command: txco(past, "apply") };
  return failed(
    "exists",
    `the stack ${stack} declared no source ${name}`,
    applied,
    unlessDone(sourceFor(past.today, stack, name) !== undefined, `${name} has been declared`, fix),
  );
}

async function sourcePull({ past, mint, request: { name, source }, checks }: Asked): Promise<Check[]> {
  if (source === undefined) return [];
  const { stack, node_class } = mint.data;
  const detail = `the pull policy of the source ${name} was "${source.pull}", and the node was ${node_class}`;
  const applied = [await past.last(subjects.stack(appStack(stack)))];
  if (checks.pull) return [passed("pull", detail, applied)];
  const changed = admits(sourceFor(past.today, stack, name)?.pull, mint);
  const edit = `"pull: ${pullNeededBy(mint)}" in ${appStack(stack)}/SOURCES/${name}.yaml.`;
  const text =
    source.pull === "reviewed"
      ? `If the node runs only reviewed code, mint with --node-class reviewed. If any node may have the lease, set ${edit}`
      : `Set ${edit}`;
  return [
    failed(
      "pull",
      detail,
      applied,
      unlessDone(changed, "The pull policy has changed", { text, command: txco(past, "apply") }),
    ),
  ];
}

function managerCheck({ past, request: { name }, reason }: Asked): Check[] {
  if (reason !== "manager_secret") return [];
  const fix = {
    text: `Have the sandbox name a lease of that source in place of ${name}, apply it, then mint again.`,
    command: txco(past, "apply"),
  };
  return [failed("manager", `${name} was the manager of a source, which no work is ever given`, [], fix)];
}

function allowlist({ past, mint, request: { kind, name, verb }, checks }: Asked): Check {
  const { sandboxes, allow, stack } = mint.data;
  const naming = sandboxes.find((sandbox) => resourcesOf([sandbox]).includes(resourceOf(kind, name, verb)));
  if (checks.allowlist) return passed("allowlist", `the grant's sandbox ${naming?.name} names ${name}`);

  const detail = `none of the grant's sandboxes (${allow.join(", ")}) named ${name} when it was minted`;
  const declared = catalogueOf(past.today).stack(appStack(stack))?.sandboxes.values() ?? [];
  const other = [...declared].find(({ capabilities }) => capabilities.includes(name));
  const fix = other
    ? mintAnew(past, mint, `Mint with the sandbox ${other.name}.`, { allow: [...new Set([...allow, other.name])] })
    : { text: `List ${name} in a sandbox of ${stack}, apply it, then mint again.`, command: txco(past, "apply") };
  return failed("allowlist", detail, [mint], fix);
}

/** One check covers both the standing grant and its principal, and each has a cure of its own. */
async function standing({ past, mint, request: { kind, name, verb }, checks }: Asked): Promise<Check[]> {
  const { principal, stack } = mint.data;
  const holding = { principal, kind, name, verb };
  if (checks.standing) return [await standingCheck(past, true, holding, stack)];
  const [put, status] = [await past.last(subjects.standing(holding)), await past.last(subjects.principal(principal))];
  return [
    ...(put?.type === "StandingGrantPut" ? [] : [await standingCheck(past, false, holding, stack)]),
    ...(status?.type === "PrincipalDisabled" ? [await disabledCheck(past, "standing", principal)] : []),
  ];
}

async function pull({ past, mint, request: { name, verb, secret }, checks }: Asked): Promise<Check[]> {
  if (secret === undefined || verb === "use") return [];
  const event = await past.last(subjects.policy(secret));
  const { node_class } = mint.data;
  const policy = secret.pull;
  const causes = [event?.type === "SecretPolicySet" ? event : await past.last(subjects.secret(secret))];
  const facts = `the pull policy of ${name} was "${policy}"`;
  if (checks.pull) return [passed("pull", `${facts}, and the node was ${node_class}`, causes)];

  const scope = secret.scope === tenantScope ? "" : ` --stack ${secret.scope.slice("stack:".length)}`;
  const command = txco(past, `secrets policy ${name} --pull ${pullNeededBy(mint)}${scope}`);
  const [detail, text] =
    policy === "none"
      ? [`${facts}, as a new secret's is, so no work could be handed it`, `Let ${node_class} nodes pull ${name}.`]
      : [
          `${facts}, but the grant was for an unreviewed node`,
          "If the node runs only reviewed code, mint with --node-class reviewed. If any node may have the secret:",
        ];
  const changed = admits(liveSecret(past.today, name, secret.scope)?.pull, mint);
  return [failed("pull", detail, causes, unlessDone(changed, "The pull policy has changed", { text, command }))];
}

function budget({ past, mint, spent, lastSpend, request, checks }: Asked): Check {
  if (!request.charged) return passed("budget", `another variable of this sandbox had paid for the ${request.kind}`);
  const detail = `the grant had spent ${spent} of its budget of ${mint.data.budget}`;
  if (checks.budget) return passed("budget", detail, [lastSpend]);
  const text = "A budget is never topped up, and children's budgets count against it. Mint with a larger one.";
  return failed("budget", detail, [lastSpend], mintAnew(past, mint, text, { budget: 2 * mint.data.budget }));
}

/** In the order in which they are reported. */
export async function wordRequestChecks(asked: Asked): Promise<Check[]> {
  const exists = await { secret: secretExists, capability: capabilityExists, lease: sourceExists }[asked.request.kind](
    asked,
  );
  return [
    exists,
    ...managerCheck(asked),
    allowlist(asked),
    ...(await standing(asked)),
    ...(await pull(asked)),
    ...(await sourcePull(asked)),
    budget(asked),
  ];
}
