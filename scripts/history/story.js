// Ninety days: the routine of each day, and the things that happened once.
import { grantRules, principals, secrets, stacks } from "./company.js";
import { teamwork } from "./team.js";
import { refusable } from "./world.js";

export const days = 90;
const reviewed = { node_class: "reviewed" };

async function setUp(world) {
  await world.call("stack/apply", { stacks });
  for (const [name, pull] of Object.entries(secrets)) {
    await world.setSecret(name);
    await world.call("secret/policy", { name, pull });
  }
  for (const [principal, { stack, reason, holds }] of Object.entries(principals)) {
    await world.call("principal/create", { principal }, stack);
    for (const name of holds) await world.standing("put", principal, name, reason);
  }
  const allow = ["github", "registry", "errors", "cloud", "database"];
  await world.addRunner("service:release", { allow, label: "deploy pipeline", ...reviewed });
  await world.addRunner("service:preview", { allow, label: "pull request builds" });
}

async function ticket(world, run) {
  const triage = await world.begin("agent:support", run, ["helpdesk", "crm"], { budget: 8 });
  await triage.open("helpdesk");
  const research = await world.begin("agent:research", `${run}/account`, ["crm"], { parent: triage.id, budget: 2 });
  for (let calls = world.pick(1, 3); calls > 0; calls--) await research.invoke("crm.lookup");
  await (world.pick(1, 12) === 1 ? triage.abandon() : triage.close("done"));
}

async function routine(world, day) {
  world.goTo(day, 1);
  await world.job("service:backup", `backup-${day}`, ["backup"], reviewed);
  world.goTo(day, 2);
  await world.job("service:etl", `load-${day}`, ["warehouse"], reviewed);
  if (day % 7 >= 5) return;

  for (let build = world.pick(1, 4), hour = 8; build > 0; build--, hour++) {
    world.goTo(day, hour);
    await world.job(
      "service:preview",
      `pr-${3800 + day * 5 + hour - 8}`,
      day > 70 ? ["errors", "registry"] : ["errors"],
    );
  }
  world.goTo(day, 12);
  await ticket(world, `ticket-${9100 + day * 3}`);
  world.goTo(day, 14);
  const migration = world.pick(1, 4) === 1 ? ["database"] : [];
  await world.job("service:release", `deploy-${200 + day}`, ["github", "registry", ...migration, "cloud"], reviewed);
}

/** A pull request's build takes what it can, reaches for more, and keeps its token after it is closed. */
async function leak(world) {
  const build = await world.begin("service:preview", "pr-4217", ["errors", "registry", "cloud"], { budget: 6 });
  await build.open("errors");
  const script = await world.begin("service:preview", "pr-4217/postinstall", ["registry", "cloud"], {
    parent: build.id,
    budget: 3,
  });
  await script.open("registry");
  for (let tries = 0; tries < 4; tries++) await script.open("cloud", 0);
  await refusable(world.begin("service:preview", "pr-4217/dump", ["database"], { parent: build.id, budget: 1 }));
  await build.close("done");
  world.wait(1500);
  await script.open("registry");
}

async function outage(world) {
  const repair = await world.begin("team:oncall", "outage-12", ["database"], { budget: 1, ttl: 1800 });
  await repair.open("database");
  await repair.open("database", 300);
  await repair.revoke();
}

/** What happened in the evening of a given day. */
function happenings(world) {
  let contractor;
  const analyse = (run) => world.job(contractor.principal, run, ["warehouse"], reviewed);
  return {
    9: async () => {
      contractor = await world.addUser("contractor@example.com", "data");
      await world.standing("put", contractor.principal, "WAREHOUSE_DSN", "DATA-21 churn analysis, eight weeks");
    },
    11: () => analyse("churn-1"),
    14: () => world.call("stack/apply", { stacks: { _grant: grantRules } }),
    23: () => world.job("service:release", "hotfix-1", ["github", "cloud"], reviewed),
    30: () => world.setSecret("GITHUB_PAT"),
    37: () => analyse("churn-2"),
    44: () => outage(world),
    45: () => world.setSecret("PROD_DB_DSN"),
    50: () => world.setSecret("NPM_TOKEN"),
    58: () => world.job("service:release", "hotfix-2", ["github", "cloud"], reviewed),
    60: () => world.setSecret("GITHUB_PAT"),
    65: () => world.call("user/disable", { id: contractor.id }, "data"),
    66: () => world.standing("revoke", contractor.principal, "WAREHOUSE_DSN", "DATA-21 contract ended"),
    70: async () => {
      await world.standing("put", "service:preview", "NPM_TOKEN", "OPS-188 publish preview packages");
      await world.call("secret/policy", { name: "NPM_TOKEN", pull: "any" });
    },
    86: () => leak(world),
  };
}

/** Work that is still under way when the history ends. */
async function present(world) {
  const build = await world.begin("service:preview", "pr-4251", ["errors", "registry"], { ttl: 3600, budget: 4 });
  await build.open("errors", 1);
  const triage = await world.begin("agent:support", "ticket-9371", ["helpdesk", "crm"], { ttl: 3600, budget: 20 });
  await triage.open("helpdesk", 1);
  const terms = { parent: triage.id, ttl: 3600, budget: 5 };
  await (await world.begin("agent:research", "ticket-9371/account", ["crm"], terms)).invoke("crm.lookup");
}

export async function live(world, end) {
  await setUp(world);
  const once = happenings(world);
  for (let day = 0; day < days; day++) {
    await routine(world, day);
    world.goTo(day, 21);
    await once[day]?.();
  }
  await teamwork(world);
  world.now = Math.max(world.now, end - 60_000);
  await present(world);
}
