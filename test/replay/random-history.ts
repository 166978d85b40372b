import { ApiError } from "../../src/client/index.js";
import { setSecret, stack } from "../support/release.js";
import { callsAnOp, crm, releaseTenant } from "./support.js";

const principals = ["service:release", "service:preview"];
const secrets = ["GITHUB_PAT", "NPM_TOKEN", "DB_DSN"];
const files = {
  ...crm.files,
  "SANDBOXES/publish.yaml": "env:\n  A: secret:NPM_TOKEN\n  B: secret:NPM_TOKEN\n  C: secret:DB_DSN\n",
  "SANDBOXES/clash.yaml": "env:\n  GH_TOKEN: secret:DB_DSN\n",
};
const sandboxes = ["github", "publish", "clash", "crm"];

const ruleSets = [
  { "100/hours.txcl": 'WHEN @grant.time.minute >= 40 EMIT @grant.res.allow = false, @grant.res.reason = "late"' },
  {
    "100/lenient.txcl":
      'WHEN @grant.proposed.reason == "budget" && @grant.budget.spent < 5 EMIT @grant.res.allow = true',
  },
  { "100/ask.txcl": callsAnOp, "200/hold.txcl": "WHEN @grant.input.large == true EMIT @grant.res.hold = true" },
  { "100/draw.txcl": "EMIT .id = &uuid()", "200/coin.txcl": "WHEN .id =~ /[0-3]$/ EMIT @grant.res.allow = false" },
  { "100/broken.txcl": 'WHEN @grant.name == "DB_DSN" EMIT .x = &div(1, 0)' },
];

/** Drives a new tenant through `steps` random commands, most of them valid. */
export async function randomHistory(node, clock, seed, steps) {
  let state = seed * 7919;
  const below = (limit) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % limit;
  };
  const one = (choices) => choices[below(choices.length)];
  const some = (choices) => [...new Set([one(choices), one(choices)])];

  const tenant = await releaseTenant(node, { files, stacks: crm.stacks, secrets: {} });
  const { client } = tenant;
  const call = (op, params, by = client) => by.call(op, params, { stack });
  const holdings = principals.flatMap((principal) => [
    ...secrets.map((name) => ({ principal, kind: "secret", name })),
    { principal, kind: "capability", name: "crm.lookup" },
  ]);
  await call("principal/create", { principal: principals[1] });
  for (const name of secrets) await setSecret(client, name, `first value of ${name}`, { pull: "any" });
  for (const holding of holdings) await call("grant/put", holding);
  const terms = { role: "runner", stack, principal: principals[0], allow: ["github", "publish"] };
  const credential = await client.call("token/create", terms);
  const runner = node.clientFor({ tenant: tenant.name, token: credential.token });

  const works = [];
  const recent = () => one(works.slice(-4));
  const keep = async (grant) => works.push({ ...grant, token: await client.handOver(grant.id, { stack }) });
  const mint = async (params, by) => {
    const base = { principal: one(principals), run: `run-${below(12)}`, allow: some(sandboxes), budget: 1 + below(6) };
    await keep(await call("delegate/mint", { ...base, node_class: one(["reviewed", "unreviewed"]), ...params }, by));
  };
  const present = ({ token, sandboxes: named }) =>
    "crm" in named && below(2) === 0
      ? tenant.call(token, one(["crm.lookup", "crm.lookup", "crm.erase"]), { large: below(3) === 0 })
      : tenant.open(token, some(below(8) === 0 ? sandboxes : Object.keys(named)));
  const whileOff = async (off, on) => {
    await off();
    await Promise.allSettled([present(recent()), mint({})]);
    await on();
  };

  const actions = [
    ...Array(10).fill(() => present(recent())),
    () => Promise.all([recent(), recent(), recent()].map(present)),
    ...Array(3).fill(() => mint({ ttl: one([20, 600, 3600]) })),
    ...Array(2).fill((parent = recent()) =>
      mint({ parent: parent.id, allow: Object.keys(parent.sandboxes), budget: 2 }),
    ),
    () => mint({ generation: 1 + below(3) }),
    () => mint({}, runner),
    async () => keep(await call("delegate/renew", { id: recent().id })),
    () => call(one(["delegate/close", "delegate/revoke"]), { id: recent().id }),
    () => clock.advance(one([6000, 30_000, 700_000])),
    () => setSecret(client, one(secrets), `value ${below(1000)}`, { pull: one(["any", "any", "reviewed"]) }),
    () => client.call("stack/apply", { stacks: { _grant: one(ruleSets) } }),
    (holding = one(holdings), name = one(secrets), principal = one(principals)) =>
      one([
        () =>
          whileOff(
            () => call("grant/revoke", holding),
            () => call("grant/put", holding),
          ),
        () =>
          whileOff(
            () => client.call("secret/revoke", { name }),
            () => setSecret(client, name, "again", { pull: "any" }),
          ),
        () =>
          whileOff(
            () => call("principal/disable", { principal }),
            () => call("principal/disable", { principal, disabled: false }),
          ),
        () =>
          whileOff(
            () => node.client.call("tenant/suspend", { name: tenant.name }),
            () => node.client.call("tenant/resume", { name: tenant.name }),
          ),
      ])(),
  ];

  await mint({});
  for (let step = 0; step < steps; step++) {
    if (step === Math.floor(steps * 0.8)) await client.call("token/revoke", { id: credential.id });
    try {
      await one(actions)();
    } catch (error) {
      if (!(error instanceof ApiError && error.status < 500)) throw error;
    }
  }
  return tenant;
}
