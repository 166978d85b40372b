import { fallbackCapabilityStack } from "../../commands/grants/capability-call.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import { scopeOf, tenantScope } from "../../events/fields.js";
import type { EventData, LedgerEvent } from "../../events/index.js";
import { appStack } from "../../events/names.js";
import { resourceOf, resourcesOf } from "../../projections/grants/run-grants.js";
import { liveSecret, secretFor } from "../../projections/secrets.js";
import { subjects } from "../index/fold-changes.js";
import { secretLabel } from "../story/line.js";
import { failed, type MintEvent, type Past, passed, stackThen, txco, unless } from "./past.js";
import type { Check } from "./shapes.js";
import { disabledCheck, mintAnew, standingCheck } from "./shared-checks.js";

/** One request, with its grant and what that had spent by then. */
export interface Asked {
  readonly past: Past;
  readonly mint: MintEvent;
  readonly request: EventData<"RequestDecided">;
  readonly spent: number;
  readonly lastSpend: LedgerEvent | undefined;
  /** Another variable of the sandbox has paid for this secret. */
  readonly paid: boolean;
}

async function secretExists({ past, mint, request: { name, secret } }: Asked): Promise<Check> {
  if (secret !== undefined) {
    const stored = await past.last(subjects.secret({ name, ...secret }));
    return passed("exists", `the current version was ${secretLabel({ name, ...secret })}`, [stored]);
  }
  const stack = appStack(mint.data.stack);
  const scopes = [scopeOf(stack), tenantScope];
  const revokes = await Promise.all(scopes.map((scope) => past.last(subjects.secret({ name, scope }))));
  const detail = revokes.some(Boolean)
    ? `the secret ${name} had been revoked`
    : `neither the stack ${stack} nor the tenant had a secret ${name}`;
  const pull = mint.data.node_class === "reviewed" ? "reviewed" : "any";
  const command = `${txco(past, `secrets set ${name}`)} && ${txco(past, `secrets policy ${name} --pull ${pull}`)}`;
  const fix = { text: "Store the secret, and let this work pull it.", command };
  const stored = secretFor(past.today, stack, name) !== undefined;
  return failed("exists", detail, revokes, unless(stored, `${name} has been stored`, fix));
}

async function capabilityExists({ past, request: { name, checks } }: Asked): Promise<Check> {
  const declarer = catalogueOf(past.today).capabilities.get(name)?.stack;
  if (!checks.exists) {
    const fix = { text: `Check the name, or declare it as STACK/CAPS/${name}.yaml.`, command: txco(past, "apply") };
    const detail = `no stack declared the capability ${name}, and there was no ${fallbackCapabilityStack} stack`;
    return failed("exists", detail, [], unless(declarer !== undefined, `${name} has been declared`, fix));
  }
  const then = declarer === undefined ? undefined : await stackThen(past, declarer);
  return then?.paths.some((path) => path.startsWith(`CAPS/${name}.y`))
    ? passed("exists", `the stack ${declarer} declared ${name}`, [then?.event])
    : passed("exists", `a stack declared ${name}, or ${fallbackCapabilityStack} answered for it`);
}

function allowlist({ past, mint, request: { kind, name } }: Asked): Check {
  const { sandboxes, allow, stack } = mint.data;
  const naming = sandboxes.find((sandbox) => resourcesOf([sandbox]).includes(resourceOf(kind, name)));
  if (naming !== undefined) return passed("allowlist", `the grant's sandbox ${naming.name} names ${name}`);

  const detail = `none of the grant's sandboxes (${allow.join(", ")}) named ${name} when it was minted`;
  const declared = catalogueOf(past.today).stack(appStack(stack))?.sandboxes.values() ?? [];
  const other = [...declared].find(({ capabilities }) => capabilities.includes(name));
  const fix = other
    ? mintAnew(past, mint, `Mint with the sandbox ${other.name}.`, { allow: [...new Set([...allow, other.name])] })
    : { text: `List ${name} in a sandbox of ${stack}, apply it, then mint again.`, command: txco(past, "apply") };
  return failed("allowlist", detail, [mint], fix);
}

async function standing({ past, mint, request }: Asked): Promise<Check[]> {
  const held = await standingCheck(past, request, mint.data.stack);
  const disabled = await disabledCheck(past, "standing", request.principal);
  if (disabled === undefined) return [held];
  return held.passed ? [disabled] : [held, disabled];
}

async function pull({ past, mint, request: { name, secret } }: Asked): Promise<Check[]> {
  if (secret === undefined) return [];
  const event = await past.last(subjects.policy({ name, ...secret }));
  const { node_class } = mint.data;
  const admits = (policy: string | undefined): boolean => policy === "any" || policy === node_class;
  const policy = event?.type === "SecretPolicySet" ? event.data.pull : "none";
  const causes = [event?.type === "SecretPolicySet" ? event : await past.last(subjects.secret({ name, ...secret }))];
  const facts = `the pull policy of ${name} was "${policy}"`;
  if (admits(policy)) return [passed("pull", `${facts}, and the node was ${node_class}`, causes)];

  const scope = secret.scope === tenantScope ? "" : ` --stack ${secret.scope.slice("stack:".length)}`;
  const command = txco(past, `secrets policy ${name} --pull ${node_class === "reviewed" ? "reviewed" : "any"}${scope}`);
  const [detail, text] =
    policy === "none"
      ? [`${facts}, as a new secret's is, so no work could be handed it`, `Let ${node_class} nodes pull ${name}.`]
      : [
          `${facts}, but the grant was for an unreviewed node`,
          "If the node runs only reviewed code, mint with --node-class reviewed. If any node may have the secret:",
        ];
  const changed = admits(liveSecret(past.today, name, secret.scope)?.pull);
  return [failed("pull", detail, causes, unless(changed, "The pull policy has changed", { text, command }))];
}

function budget({ past, mint, spent, lastSpend, paid }: Asked): Check {
  if (paid) return passed("budget", "another variable of this sandbox had paid for the secret");
  const detail = `the grant had spent ${spent} of its budget of ${mint.data.budget}`;
  if (spent < mint.data.budget) return passed("budget", detail, [lastSpend]);
  const text = "A budget is never topped up, and children's budgets count against it. Mint with a larger one.";
  return failed("budget", detail, [lastSpend], mintAnew(past, mint, text, { budget: 2 * mint.data.budget }));
}

/** In the order in which they are reported. */
export async function requestChecks(asked: Asked): Promise<Check[]> {
  const exists = await (asked.request.kind === "secret" ? secretExists(asked) : capabilityExists(asked));
  return [exists, allowlist(asked), ...(await standing(asked)), ...(await pull(asked)), budget(asked)];
}
