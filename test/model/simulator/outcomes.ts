import { routeOf } from "../spec/network.js";
import { generationLeapMax } from "../spec/run-grants.js";
import { approvalOutcomes, wantedWithApprovals } from "./approval-outcomes.js";
import { wantedWithFeeds } from "./feeds/outcomes.js";
import { wantedWithLeases } from "./lease-outcomes.js";

/** Each of these must come up at least this often in 1,000 steps, or the run proved little. */
const perThousandMin = {
  "open released": 40,
  "call called": 5,
  "use used": 5,
  "delegate/mint ok": 20,
  "delegate/narrow ok": 8,
  "delegate/renew ok": 4,
  "token ok": 15,
};

/** Rarer outcomes, by kind. Each must come up at least once in `stepsToMeetAll`. */
const wantedByHand = {
  open: "exists standing pull budget expired closed revoked superseded clock_skew tenant_suspended credential_ended variable_conflict file_conflict",
  "handed over": "values files dotenv",
  call: "allowlist budget",
  use: "origin_not_named path_not_listed standing budget rule revoked",
  "used with pull": "none",
  narrowing: "network",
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
const wantedWithFiles = {
  "sign-in": "no_entry unknown_person person_disabled used-up distrusted newcomer",
  "signed-in mint": "forbidden unauthorized taken operator until",
  "signed-in narrow": "ok forbidden",
  "signed-in renew": "ok forbidden",
  "signed-in token": "ok forbidden",
  "signed-in secret/set": "ok forbidden",
  "signed-in stack/apply": "ok",
  open: "not_admitted",
  unadmitted: "swept met",
  "stack/apply": "conflict not_owner invalid_arg pruned overwrote",
  "stack/rollback": "ok conflict",
  staged: "activated abandoned",
  offboarded: "holder",
  "person/erase": "active",
  evidence: "erased",
  "plan gain": "entry group sandbox grant policy",
  "plan lose": "entry group sandbox policy",
  "minted by": "operator",
};

/** An episode is of one kind or the other, and counts its steps under that name. */
const kindsOfEpisode = {
  "steps by hand": { perThousand: { ...perThousandMin, "watcher/authorize applying": 2 }, once: wantedByHand },
  "steps with files": {
    perThousand: { "released to person": 8, "released to workload": 4, "sign-in ok": 20, "stack/apply ok": 15 },
    once: wantedWithFiles,
  },
  "steps with approvals": wantedWithApprovals,
  "steps with leases": wantedWithLeases,
  "steps with feeds": wantedWithFeeds,
};

/** Of one kind of episode. */
export const stepsToMeetAll = 15_000;

/** The outcomes that a run of its length had too few of. */
export function tooRare(outcomes) {
  return Object.entries(kindsOfEpisode).flatMap(([kind, { perThousand, once, steps: enough = stepsToMeetAll }]) => {
    const steps = outcomes[kind] ?? 0;
    const rates = Object.entries(perThousand).map(([outcome, rate]) => [outcome, Math.floor((rate * steps) / 1000)]);
    const rare = Object.entries(once).flatMap(([name, ends]) => ends.split(" ").map((end) => [`${name} ${end}`, 1]));
    const least = steps < enough ? rates : [...rates, ...rare];
    return least.filter(([outcome, min]) => (outcomes[outcome] ?? 0) < min).map(([outcome]) => outcome);
  });
}

function signInOutcomes({ error, message, person }, { account }) {
  if (error === undefined) return [account && person === account.newcomer && "sign-in newcomer"];
  return [
    `sign-in ${/sign_ins_per_token/.test(message) ? "used-up" : /trusted/.test(message) ? "distrusted" : message}`,
  ];
}

/** Of access files, people and workloads. */
function accessOutcomes({ op, params, actor, answer }, name, end, grant, { grants, applies }) {
  if (op === "sign-in") return signInOutcomes(answer, params);
  const signedIn = actor.kind === "person" || actor.kind === "workload";
  const minted = signedIn && op === "delegate/mint" && end === "ok";
  const revoked = answer.credentials_revoked ?? [];
  return [
    signedIn && `signed-in ${name.replace("delegate/", "")} ${end}`,
    signedIn && /is live for/.test(answer.message) && "signed-in mint taken",
    minted && grant.until === 0 && "signed-in mint operator",
    minted && grant.until === grant.expiresAt && "signed-in mint until",
    end === "released" && grant.caller && `released to ${grant.caller.person ? "person" : "workload"}`,
    op === "stack/apply" && answer.removed?.length > 0 && "stack/apply pruned",
    op === "stack/apply" && end === "ok" && applies.lastUndidDrift && "stack/apply overwrote",
    grants.recent.some(({ credential }) => revoked.includes(credential)) && "offboarded holder",
  ];
}

/** How a step ended, and which of the cases that are worth counting it was. The model has just carried it out. */
export function outcomesOf(step, context, model) {
  const { op, params, actor, answer, ruleRuns, submits } = step;
  const { grants, credentials, access } = model;
  const name = op === "delegate/mint" && params.parent ? "delegate/narrow" : op;
  const end = answer.error ?? (op.startsWith("grant/") ? "ok" : answer.reason) ?? answer.status ?? answer.state ?? "ok";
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
    ...["values", "files", "dotenv"].map(
      (part) => op === "open" && Object.keys(answer[part] ?? {}).length > 0 && `handed over ${part}`,
    ),
    op === "use" &&
      end === "used" &&
      `used with pull ${access.secretFor(grant.stack, routeOf(grant.sandboxes, params).secret).pull}`,
    end === "exceeds_parent" && answer.message.includes("https://") && "narrowing network",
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
    ...accessOutcomes(step, name, end, grant, model),
    ...approvalOutcomes(model),
  ].filter(Boolean);
}
