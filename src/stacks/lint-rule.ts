import { appStack, grantStackName, owningStack, sandboxName } from "../events/names.js";
import { bootStack, type Problem, type Rule } from "../rules/index.js";
import { optionsOf } from "./op-options.js";
import { firstProblems, warningIn } from "./problems.js";

export interface RuleSetting {
  stack: string;
  /** The names of the sandboxes that the app stack declares. */
  sandboxes: ReadonlySet<string>;
  knownOps: ReadonlySet<string>;
}

const shownCharactersMax = 64;
const sandboxOptions = new Map([
  ["delegate/mint", "allow"],
  ["workspace", "sandbox"],
]);

/** Warns of what compiles, but will fail or allow too much when it runs. */
export function lintRule(rule: Rule, setting: RuleSetting): Problem[] {
  const file = `${setting.stack}/${rule.file}`;
  const problems = owningStack(setting.stack) === grantStackName ? blindAllows(file, rule) : [];
  if (!rule.exec) return firstProblems(problems);
  const op = opOf(rule.exec.target, setting);
  if (op === undefined) return firstProblems([...problems, warningIn(file, unknownOp(rule.exec.target), rule.exec)]);
  return firstProblems([...problems, ...unknownOptions(file, rule, op), ...missingSandboxes(file, rule, op, setting)]);
}

/** The op's name for `txco://`, else its scheme. Undefined if there is no such op. */
function opOf(target: string, { stack, knownOps }: RuleSetting): string | undefined {
  if (/^https?:\/\/./i.test(target)) return "http";
  if (/^cap:\/\/./.test(target)) return "cap";
  if (/^workspace:\/\/.+\/exec$/.test(target)) return "workspace";
  const name = /^txco:\/\/(.+)$/.exec(target)?.[1] ?? "";
  const builtIn = ["noop", "route", ...(stack === bootStack ? ["detect-tenant", "static"] : [])];
  return knownOps.has(name) || builtIn.includes(name) ? name : undefined;
}

function unknownOp(target: string): string {
  // The rest of an address may hold a password.
  const shown = /^(txco:\/\/[\w/-]*|[\w+-]+:\/\/)/.exec(target)?.[0].slice(0, shownCharactersMax);
  const cause = shown === undefined ? "EXEC needs a scheme, such as txco://" : `there is no op ${shown}`;
  const fixed = shown === "workspace://" ? "a workspace's only op is workspace://NAME/exec" : cause;
  return `${fixed}; the rule will fail when it runs`;
}

function unknownOptions(file: string, rule: Rule, op: string): Problem[] {
  const options = optionsOf(op);
  if (!options) return [];
  return rule.params
    .filter(({ key }) => !options.some((option) => covers(option, key) || covers(key, option)))
    .map((param) => {
      const key = param.key.slice(0, shownCharactersMax);
      return warningIn(file, `${op} has no option ${key}; it takes ${options.join(", ")}`, param);
    });
}

function missingSandboxes(file: string, rule: Rule, op: string, { stack, sandboxes }: RuleSetting): Problem[] {
  return rule.params
    .filter(({ key }) => key === sandboxOptions.get(op))
    .flatMap((param) =>
      [param.literal].flat().flatMap((name) => {
        if (typeof name !== "string" || sandboxes.has(name)) return [];
        const message = sandboxName.safeParse(name).success
          ? `the stack ${appStack(stack)} has no sandbox ${name}; add SANDBOXES/${name}.yaml`
          : `${param.key} takes the names of sandboxes, such as github for SANDBOXES/github.yaml`;
        return [warningIn(file, message, param)];
      }),
    );
}

function blindAllows(file: string, rule: Rule): Problem[] {
  const reads = (fact: string): boolean => rule.reads.includes(`_txc.grant.${fact}`);
  // The proposal allows, or gives a later reason, only when both checks have passed.
  if (reads("proposed.allow") || reads("proposed.reason")) return [];
  if (reads("checks.allowlist") && reads("checks.standing")) return [];
  const message =
    "this rule can allow what no grant covers; add @grant.checks.allowlist == true && @grant.checks.standing == true to its WHEN";
  return rule.writes
    .filter(({ path, literal }) => covers(path, "_txc.grant.res.allow") && literal !== false)
    .map((write) => warningIn(file, message, write));
}

/** Whether the dotted path `outer` is `inner` or holds it. */
function covers(outer: string, inner: string): boolean {
  return inner === outer || inner.startsWith(`${outer}.`);
}
