export const secretNames = ["ALPHA", "BETA", "GAMMA"];
export const capabilityNames = ["crm.lookup", "mail.send"];

/** Each sandbox's possible contents. `clash` sets a variable that `one` sets too. */
const sandboxDrafts = {
  one: [{ env: { A: "ALPHA" } }, { env: { A: "BETA" } }],
  two: [{ env: { b: "ALPHA", C: "BETA" } }, { env: { D: "GAMMA", C: "BETA" } }],
  twice: [{ env: { E: "ALPHA", F: "BETA", G: "ALPHA" } }, { env: { E: "GAMMA", F: "GAMMA" } }],
  clash: [{ env: { A: "ALPHA" }, capabilities: ["crm.lookup"] }],
  calls: [{ capabilities: ["crm.lookup"] }, { capabilities: capabilityNames }],
};
export const sandboxNames = Object.keys(sandboxDrafts);

/** A stack's files, and what they mean. */
export function drawSandboxes(dice) {
  const names = sandboxNames.filter(() => dice.percent(95));
  const means = Object.fromEntries(names.map((name) => [name, dice.pick(sandboxDrafts[name])]));
  const files = Object.entries(means).map(([name, { env, capabilities }]) => {
    const references = env && Object.entries(env).map(([variable, secret]) => [variable, `secret:${secret}`]);
    return [`SANDBOXES/${name}.yaml`, JSON.stringify({ env: env && Object.fromEntries(references), capabilities })];
  });
  return { files: Object.fromEntries(files), means };
}

/** The stack that answers capabilities. */
export function drawCapabilities(dice) {
  const means = dice.mostly(capabilityNames, 30, [["crm.lookup"]]);
  const declarations = Object.fromEntries(means.map((name) => [`CAPS/${name}.yaml`, ""]));
  return { files: { ...declarations, "100/answer.txcl": "EMIT ._cap.output = true\n" }, means };
}

const conditions = [
  ["*", () => true],
  ["@grant.checks.budget == false", ({ checks }) => !checks.budget],
  ["@grant.proposed.allow == false", ({ proposed }) => proposed !== undefined],
  ['@grant.proposed.reason == "pull"', ({ proposed }) => proposed === "pull"],
  ["@grant.budget.spent == 2", ({ spent }) => spent === 2],
  ['@grant.env == "G"', ({ env }) => env === "G"],
  ['@grant.sandbox == "two" && @grant.name == "ALPHA"', ({ sandbox, name }) => sandbox === "two" && name === "ALPHA"],
  ['@grant.kind == "capability"', ({ kind }) => kind === "capability"],
  ["@grant.depth >= 2", ({ depth }) => depth >= 2],
  ["@grant.secret.version == 3", ({ version }) => version === 3],
  ['@grant.principal.id == "service:b"', ({ principal }) => principal === "service:b"],
];

const effects = [
  [4, ["EMIT @grant.res.allow = true", { allow: true }]],
  [1, ['EXEC "txco://noop" EMIT @grant.res.allow = true', { allow: true }]],
  [2, ["EMIT @grant.res.allow = false", { allow: false }]],
  [1, ["EMIT @grant.res.hold = true", { hold: true }]],
  [1, ['EMIT @grant.res.allow = "true"', { allow: "true" }]],
  [1, ["EMIT .x = &div(1, 0)", { fails: true }]],
];

/** One to three `_grant` rules over two scopes, each as TXCL and as the model reads it. */
export function drawGrantRules(dice) {
  const files = {};
  const means = Array.from({ length: 1 + dice.below(3) }, (_, index) => {
    const [[condition, when], [clauses, effect]] = [dice.pick(conditions), dice.weighted(effects)];
    const scope = dice.pick([100, 200]);
    files[`${scope}/rule${index}.txcl`] = `WHEN ${condition}\n${clauses}\n`;
    return { scope, when, ...effect };
  });
  return { files, means };
}
