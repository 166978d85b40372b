export const appStacks = ["web", "web/canary", "jobs"];
export const stacks = [...appStacks, "web/_mail"];
export const homeOf = { "service:a": "web", "service:b": "web", "service:c": "jobs" };
export const principals = Object.keys(homeOf);
export const holdsNotebook = { namespace: "web", notebook: "holds" };
export const secretNames = ["ALPHA", "BETA", "GAMMA"];
export const capabilityNames = ["crm.lookup", "mail.send"];

export const apiOrigin = "https://api.test";
const api = (secret, allow, more) => ({ [apiOrigin]: { secret, allow, ...more } });

/** Only the first lies within the network of `calls`. */
const clashingNetworks = [
  api("ALPHA", ["GET /a/x"]),
  api("ALPHA", ["ANY /a/*"]),
  api("ALPHA", ["GET /a/*"], { header: "x-key" }),
  api("BETA", ["GET /a/*", "DELETE /b"]),
];

/** Each sandbox's possible contents. `clash` sets a variable, or needs a path, that `one` does too. */
const sandboxDrafts = {
  one: [
    { env: { A: "ALPHA" } },
    { env: { A: "BETA" }, values: { LEVEL: "007" }, dotenv: "conf/run.env" },
    { values: { A: "it's plain" }, files: { "conf/key": "ALPHA" } },
  ],
  two: [
    { env: { b: "ALPHA", C: "BETA" } },
    { env: { D: "GAMMA", C: "BETA" } },
    { env: { C: "BETA" }, files: { $D: "GAMMA" }, dotenv: "$ENV_FILE" },
  ],
  twice: [
    { env: { E: "ALPHA", F: "BETA", G: "ALPHA" } },
    { env: { E: "GAMMA", F: "GAMMA" } },
    { env: { G: "BETA" }, files: { "~/.netrc": "ALPHA", token: "ALPHA", $G_FILE: "BETA" } },
  ],
  clash: [
    { env: { A: "ALPHA" }, capabilities: ["crm.lookup"] },
    { files: { conf: "ALPHA", token: "ALPHA" }, capabilities: ["crm.lookup"] },
  ].flatMap((draft) => clashingNetworks.map((network) => ({ ...draft, network }))),
  calls: [{ capabilities: ["crm.lookup"] }, { capabilities: capabilityNames, values: { MODE: "no" } }].map((draft) => ({
    ...draft,
    network: api("ALPHA", ["GET /a/*", "POST /b"]),
  })),
};
export const sandboxNames = Object.keys(sandboxDrafts);

export function sandboxFile(name, { env, files, ...others }) {
  const references = (slots) =>
    slots &&
    Object.fromEntries(Object.entries(slots).map(([at, name]) => [at, name.includes(":") ? name : `secret:${name}`]));
  return [`SANDBOXES/${name}.yaml`, JSON.stringify({ env: references(env), files: references(files), ...others })];
}

export const drawSandbox = (dice, name) => sandboxFile(name, dice.pick(sandboxDrafts[name]));

export function drawSandboxes(dice) {
  const names = sandboxNames.filter(() => dice.percent(95));
  return { files: Object.fromEntries(names.map((name) => drawSandbox(dice, name))) };
}

/** The files of the stack that answers capabilities, and what they mean. */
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
  ['@grant.file == "~/.netrc"', ({ file }) => file === "~/.netrc"],
  ['@grant.sandbox == "two" && @grant.name == "ALPHA"', ({ sandbox, name }) => sandbox === "two" && name === "ALPHA"],
  ['@grant.kind == "capability"', ({ kind }) => kind === "capability"],
  ['@grant.verb == "use" && @grant.http.method == "GET"', ({ verb, method }) => verb === "use" && method === "GET"],
  ["@grant.depth >= 2", ({ depth }) => depth >= 2],
  ["@grant.secret.version == 3", ({ version }) => version === 3],
  ['@grant.principal.id == "service:b"', ({ principal }) => principal === "service:b"],
];

/** Each reads one part of a call's input, or a request's path. None reads `unread`. */
const inputConditions = [
  ["@grant.input.amount == 500", ({ input }) => input?.amount === 500],
  ['@grant.input.to.team == "ops"', ({ input }) => input?.to.team === "ops"],
  ['@grant.http.path == "/a/x"', ({ path }) => path === "/a/x"],
];

export const drawInput = (dice) => ({
  amount: dice.pick([5, 500]),
  to: { team: dice.pick(["ops", "sales"]), unread: "an address" },
  unread: "a letter",
});

const always = () => true;
const holdRules = {
  "50/read.txcl": [
    'EXEC "txco://notebook/read" WITH namespace = "web", notebook = "holds", tail = 1',
    { scope: 50, when: always, calls: "notebook/read" },
  ],
  "60/hold.txcl": [
    'WHEN ._notebook.entries.0.type == "hold"\nEMIT @grant.res.hold = true',
    { scope: 60, when: ({ latestHold }) => latestHold === "hold", hold: true },
  ],
};
const journalRules = {
  "300/journal.txcl": [
    'EXEC "txco://notebook/append" WITH notebook = "journal", type = "request", data.name = @grant.name',
    { scope: 300, when: always, calls: "notebook/append" },
  ],
};

const effects = [
  [4, ["EMIT @grant.res.allow = true", { allow: true }]],
  [1, ['EXEC "txco://noop" EMIT @grant.res.allow = true', { allow: true }]],
  [2, ["EMIT @grant.res.allow = false", { allow: false }]],
  [1, ["EMIT @grant.res.hold = true", { hold: true }]],
  [1, ['EMIT @grant.res.allow = "true"', { allow: "true" }]],
  [1, ["EMIT .x = &div(1, 0)", { fails: true }]],
];

/** One to three `_grant` rules over two scopes, and at times some that call ops, each as TXCL and as the model reads it. */
export function drawGrantRules(dice) {
  const files = {};
  const means = Array.from({ length: 1 + dice.below(3) }, (_, index) => {
    const [condition, when] = dice.mostly(dice.pick(conditions), 25, inputConditions);
    const [clauses, effect] = dice.weighted(effects);
    const scope = dice.pick([100, 200]);
    files[`${scope}/rule${index}.txcl`] = `WHEN ${condition}\n${clauses}\n`;
    return { scope, when, ...effect };
  });
  const withOps = { ...(dice.percent(40) && holdRules), ...(dice.percent(20) && journalRules) };
  for (const [file, [text, rule]] of Object.entries(withOps)) {
    files[file] = `${text}\n`;
    means.push(rule);
  }
  return { files, means };
}
