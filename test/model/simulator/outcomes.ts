import { generationLeapMax } from "../spec/run-grants.js";

/** Each of these must come up at least this often in 1,000 steps, or the run proved little. */
const perThousandMin = {
  "open released": 40,
  "call called": 5,
  "delegate/mint ok": 20,
  "delegate/narrow ok": 8,
  "delegate/renew ok": 4,
  "token ok": 15,
  "watcher/authorize applying": 2,
};

/** Rarer outcomes, by kind. Each must come up at least once in `stepsToMeetAll`. */
const wanted = {
  open: "exists standing pull budget expired closed revoked superseded clock_skew tenant_suspended credential_ended",
  call: "allowlist budget",
  "delegate/mint": "no_sandbox exceeds_standing user_disabled not_owner stale_generation forbidden unauthorized",
  "delegate/narrow": "exceeds_parent parent_not_live depth not_owner forbidden",
  "delegate/renew": "not_live not_owner forbidden",
  token: "not_live not_owner forbidden",
  "grant/put": "not_owner",
  "minted by": "admin stack runner rule",
  "fetched by": "admin stack runner",
  "slot refused": "token delegate/renew",
  "revoked while queued": "admin stack runner auditor",
  "expired while queued": "admin stack runner auditor",
  expiry: "shortened",
  generation: "high refused",
  "fall-back": "blocked taken",
  contained: "minted fetched",
  "rules with ops": "released held",
  evidence: "answers input",
  recorded: "CredentialRefused MintRefused repeat",
  replay: "matched",
  "agent/control": "pending not_controller bad_capability replayed",
  "watcher/authorize": "target_reserved",
  append: "conflict rejected lost late unacknowledged",
  outage: "committed uncommitted",
  clock: "forward back",
  crash: "warm cold",
};
export const stepsToMeetAll = 15_000;

/** The outcomes that a run of this length had too few of. */
export function tooRare(outcomes, steps) {
  const rates = Object.entries(perThousandMin).map(([outcome, rate]) => [outcome, Math.floor((rate * steps) / 1000)]);
  const once = Object.entries(wanted).flatMap(([kind, ends]) => ends.split(" ").map((end) => [`${kind} ${end}`, 1]));
  const least = steps < stepsToMeetAll ? rates : [...rates, ...once];
  return least.filter(([outcome, min]) => (outcomes[outcome] ?? 0) < min).map(([outcome]) => outcome);
}

/** How a step ended, and which of the cases that are worth counting it was. The model has just carried it out. */
export function outcomesOf({ op, params, actor, answer, ruleRuns, submits }, context, { grants, credentials, access }) {
  const name = op === "delegate/mint" && params.parent ? "delegate/narrow" : op;
  const end = answer.error ?? answer.reason ?? answer.status ?? answer.state ?? "ok";
  const grant = grants.all.get(params.grant ?? answer.id ?? params.id);
  const minted = op === "delegate/mint" && end === "ok";
  const ownSecrets = (op === "open" && grant ? params.sandboxes : [])
    .flatMap((sandbox) => Object.values(grant.sandboxes[sandbox]?.env ?? {}))
    .filter((secret) => access.secretFor(undefined, secret))
    .flatMap((secret) => access.ownSecret(grant.stack, secret) ?? []);
  const contained = op === "delegate/contain" && params.credential ? (answer.items ?? []) : [];
  const mintedIt = ({ id }) => grants.all.get(id).credential === params.credential;
  const isSlot = actor.kind === "stack" && actor.stack === "web/canary";
  const queued = end === "unauthorized" && context.credential && submits.size > 1;
  return [
    `${name} ${end}`,
    minted && `minted by ${actor.kind}`,
    op === "token" && end === "ok" && `fetched by ${actor.kind}`,
    isSlot && end === "not_owner" && grant?.stack === "web" && `slot refused ${op}`,
    queued && `${credentials.endOf(actor.id, context)} while queued ${actor.kind}`,
    minted && grant.expiresAt === credentials.bounding(actor.id)?.expiresAt && "expiry shortened",
    minted && grant.generation > generationLeapMax && "generation high",
    end === "invalid_arg" && answer.message.startsWith("generation") && "generation refused",
    end === "exists" && ownSecrets.some(({ value, fallsBack }) => !value && !fallsBack) && "fall-back blocked",
    end === "released" && ownSecrets.some(({ fallsBack }) => fallsBack) && "fall-back taken",
    contained.some(mintedIt) && "contained minted",
    !contained.every(mintedIt) && "contained fetched",
    Object.values(ruleRuns).some(({ calls }) => "notebook/read" in calls) && `rules with ops ${end}`,
  ].filter(Boolean);
}
