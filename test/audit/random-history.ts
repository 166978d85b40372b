import fc from "fast-check";
import { accept } from "../../src/commands/decision.js";
import { recordSecretUses } from "../../src/commands/secrets.js";
import { secretFor } from "../../src/projections/secrets.js";
import { setSecret } from "../support/release.js";
import { tenantWith } from "../support/stack-runs.js";

export const principals = ["service:a", "service:b", "team:oncall"];
export const secrets = ["ALPHA", "BETA", "GAMMA"];
export const capability = "crm.lookup";
const stack = "app";
const sandboxes = {
  one: "env:\n  A: secret:ALPHA\n",
  two: "env:\n  B: secret:BETA\n  AGAIN: secret:ALPHA\n",
  three: `env:\n  C: secret:GAMMA\ncapabilities: [${capability}]\n`,
};
const stacks = {
  [stack]: Object.fromEntries(Object.entries(sandboxes).map(([name, text]) => [`SANDBOXES/${name}.yaml`, text])),
  crm: { [`CAPS/${capability}.yaml`]: "description: look up\n", "100/answer.txcl": "EMIT ._cap.output.ok = true" },
  _grant: { "100/glass.txcl": 'WHEN @grant.principal.id == "team:oncall" EMIT @grant.res.allow = true' },
};

async function inTurn(items, act) {
  for (const item of items) await act(item);
}

/** Drives a new tenant through the API, by seed. `padding` inert events come first, to move it onto a segment's edge. */
export async function randomHistory(node, clock, { seed, steps, padding = 0 }) {
  const dice = fc.sample(fc.noBias(fc.nat(9999)), { seed, numRuns: steps * 12 });
  const roll = (sides) => dice.pop() % sides;
  const pick = (list) => list[roll(list.length)];
  const tenant = await tenantWith(node, stacks);
  const { client } = tenant;
  const { ledger } = await node.chassis.tenants.get(tenant.name);
  const call = (op, params) => client.call(op, params, { stack });
  const filler = { type: "AuditQueried", data: { question: "holders", params: [], head: 0 } };
  for (let left = padding; left > 0; left -= 1000) {
    await ledger.submit(ledger.ownCaller(), () => accept(Array(Math.min(left, 1000)).fill(filler), () => undefined));
  }

  const resources = [...secrets.map((name) => ({ kind: "secret", name })), { kind: "capability", name: capability }];
  const plain = new Map();
  async function store(name, value, inStack) {
    const { scope, version } = await setSecret(client, name, value, { pull: "any", stack: inStack });
    plain.set(`${name} ${scope} ${version}`, value);
  }
  for (const name of secrets) await store(name, `value-${secrets.indexOf(name)}`);
  for (const principal of principals) {
    await call("principal/create", { principal });
    for (const resource of resources) await call("grant/put", { principal, ...resource });
  }
  let minter = await client.call("token/create", { role: "stack", stack });
  const anyone = () => (roll(2) === 0 ? client : node.clientFor({ tenant: tenant.name, token: minter.token }));
  const held = [];
  const recent = () => pick(held.slice(-3));

  async function mint(parent) {
    const allow = parent?.allow ?? [...new Set([pick(Object.keys(sandboxes)), pick(Object.keys(sandboxes))])];
    const terms = {
      principal: pick(principals),
      run: `run-${roll(12)}`,
      allow,
      ttl: 90 + roll(600),
      parent: parent?.id,
    };
    const budget = parent ? Math.ceil(parent.budget / 3) : 3 + roll(20);
    const { id } = await anyone().call("delegate/mint", { ...terms, budget }, { stack });
    held.push({ id, allow, budget, token: await anyone().handOver(id, { stack }) });
  }
  async function renew() {
    const grant = recent();
    const { id } = await anyone().call("delegate/renew", { id: grant.id }, { stack });
    held.push({ ...grant, id, token: await anyone().handOver(id, { stack }) });
  }
  const open = ({ token, allow } = recent()) => client.open(token, roll(4) === 0 ? allow : [pick(allow)]);
  const moves = [
    [8, () => mint()],
    [4, () => mint(recent())],
    [3, renew],
    [18, open],
    [
      3,
      () =>
        client.present(
          (held.findLast(({ allow }) => allow.includes("three")) ?? recent()).token,
          `/v1/cap/${capability}`,
          '{"input":{}}',
        ),
    ],
    [1, () => call("delegate/close", { id: pick(held.slice(-6)).id })],
    [1, () => call("delegate/revoke", { id: pick(held.slice(-6)).id })],
    [1.5, () => call("grant/revoke", { principal: pick(principals), ...pick(resources) })],
    [1, (principal = pick(principals)) => inTurn(resources, (each) => call("grant/put", { principal, ...each }))],
    [2, () => call("grant/put", { principal: pick(principals), ...pick(resources) })],
    [0.5, () => call("principal/disable", { principal: pick(principals) })],
    [1.5, () => inTurn(principals, (principal) => call("principal/disable", { principal, disabled: false }))],
    [3, () => store(pick(secrets), `value-${roll(6)}`, roll(3) ? undefined : stack)],
    [0.5, () => client.call("secret/revoke", { name: "BETA" })],
    [0.5, replaceMinter],
    [1.5, useInRule],
    [1, () => client.call("ledger/rotate-keys")],
    [2, () => clock.advance(roll(90_000))],
  ].flatMap(([weight, move]) => Array(weight * 2).fill(move));

  async function replaceMinter() {
    await client.call("token/revoke", { id: minter.id });
    minter = await client.call("token/create", { role: "stack", stack });
  }
  async function useInRule() {
    const secret = secretFor(ledger.state, stack, pick(secrets));
    if (secret === undefined) return;
    const use = { scope: secret.scope, name: secret.name, version: secret.version, use: "env", target: "build" };
    const caller = { ...ledger.ownCaller(), actor: { kind: "rule", stack, rule: "100/use.txcl" } };
    const started = { type: "StackRunStarted", data: { stack, src: "dispatch", deployment: 0 } };
    await ledger.submit({ ...caller, actor: { kind: "stack", id: minter.id, stack } }, () =>
      accept([started], () => undefined),
    );
    return ledger.submit(caller, recordSecretUses(stack, [use]));
  }

  await mint();
  for (let step = 0; step < steps; step++) {
    clock.advance(roll(20) === 0 ? -roll(5000) : roll(2000));
    try {
      await pick(moves)();
    } catch (error) {
      // A refusal is part of the history.
      if (![400, 403, 404, 409].includes(error.status)) throw error;
    }
  }
  return { ...tenant, plain };
}
