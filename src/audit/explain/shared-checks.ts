import { endReason } from "../../commands/grants/expiry.js";
import type { MintRequest } from "../../events/grants/grants.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { type Holding, liveStandingGrant } from "../../projections/grants/standing-grants.js";
import { ledgerFacts } from "../../projections/ledger.js";
import { subjects } from "../index/fold-changes.js";
import { failed, type MintEvent, type Past, passed, txco, unlessDone } from "./past.js";
import type { Check, Fix } from "./shapes.js";

/** The command that mints on these terms. */
export function mintCommand(past: Past, terms: MintRequest): string {
  const { stack, principal, run, allow, ttl, budget, parent, workspace, node_class } = terms;
  const reviewed = node_class === "reviewed" ? node_class : undefined;
  const flags = {
    stack,
    principal,
    run,
    allow: allow.join(","),
    ttl,
    budget,
    parent,
    workspace,
    "node-class": reviewed,
  };
  const given = Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : `--${flag} ${value}`));
  return txco(past, `delegate mint ${given.join(" ")}`);
}

/** A child stays under its parent for as long as that is live. */
export function mintAnew(past: Past, { data }: MintEvent, text: string, change: Partial<MintRequest> = {}): Fix {
  const parent = past.today.runGrants.get(data.parent ?? "");
  return { text, command: mintCommand(past, { ...data, parent: parent?.end ? undefined : parent?.id, ...change }) };
}

export async function tenantCheck(past: Past, active: boolean): Promise<Check> {
  const event = await past.last(subjects.tenant);
  if (active) return passed("tenant", "the tenant was not suspended", [event]);
  const { tenant, suspended } = ledgerFacts(past.today);
  const fix = { text: "Resume the tenant, once the cause is dealt with.", command: `txco tenant resume ${tenant}` };
  return failed(
    "tenant",
    "the tenant was suspended",
    [event],
    unlessDone(!suspended, "The tenant has been resumed", fix),
  );
}

export async function standingCheck(past: Past, held: boolean, holding: Holding, stack: string): Promise<Check> {
  const { principal, kind, verb } = holding;
  const name = verb ? `the use of ${holding.name}` : holding.name;
  const event = await past.last(subjects.standing(holding));
  if (held) {
    return passed("standing", `${principal} held a standing grant for ${name}`, [event]);
  }
  const detail = event
    ? `the standing grant of ${principal} for ${name} had been revoked`
    : `${principal} had never been given a standing grant for ${name}`;
  const what = `--kind ${kind} --name ${holding.name}${verb ? ` --verb ${verb}` : ""}`;
  const command = txco(past, `grant put --stack ${stack} --principal ${principal} ${what}`);
  const fix = { text: `If ${principal} should have ${name}, grant it.`, command };
  const given = liveStandingGrant(past.today, holding) !== undefined;
  return failed("standing", detail, [event], unlessDone(given, `${name} has been granted`, fix));
}

export async function disabledCheck(past: Past, name: string, principal: string): Promise<Check> {
  const event = await past.last(subjects.principal(principal));
  const today = past.today.principals.get(principal);
  const command = txco(past, `principal enable ${principal} --stack ${today?.stack}`);
  const fix = unlessDone(!today?.disabled, `${principal} has been enabled`, {
    text: "If it should work, enable it.",
    command,
  });
  return failed(name, `${principal} was disabled, and so held nothing`, [event], fix);
}

const endings = {
  expired: ["had expired", "Mint a new grant. For long work, raise --ttl, or use `txco run --renew`."],
  closed: ["had been closed", "A closed grant never works again. If the work goes on, mint a new one."],
  superseded: [
    "had been superseded, since its run was minted again",
    "Use the newer generation's token, and give each piece of work its own --run name. Or mint again.",
  ],
  not_admitted: [
    "had been revoked, since no entry admitted whoever minted it any more",
    "See what you may run with `txco whoami`, then mint a new grant.",
  ],
  revoked: ["had been revoked", "Find out why it was revoked. If the work should go on, mint a new grant."],
} as const;

/** `grant` is as it stood then. */
export async function liveCheck(
  past: Past,
  name: string,
  live: boolean,
  grant: RunGrant,
  mint: MintEvent,
): Promise<Check> {
  const { id, end } = grant;
  if (live) return passed(name, `${id} was live, until ${mint.data.expires_at}`, [mint]);

  const [words, advice] = endings[endReason(grant)];
  const through = end?.through?.startsWith("tok_") ? "the credential" : "its ancestor";
  const detail = `${id} ${words}${end?.through ? `, along with ${through} ${end.through}` : ""}`;
  return failed(name, detail, [mint, end && (await past.at(end.position))], mintAnew(past, mint, advice));
}
