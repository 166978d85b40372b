import { appStack, grantStackName, owningStack, sandboxName } from "../events/names.js";
import { isBuiltInOp, type Problem, type Rule } from "../rules/index.js";
import { impossibleComparisons } from "./lint-comparisons.js";
import { describeUnknownOp, type KnownOps, opKey, optionsOf } from "./op-options.js";
import { firstProblems, warningIn } from "./problems.js";

export interface RuleSetting {
  stack: string;
  /** The names of the sandboxes that the app stack declares. */
  sandboxes: ReadonlySet<string>;
  knownOps: KnownOps;
}

const shownCharactersMax = 64;
const sandboxOptions = new Map([
  ["txco://delegate/mint", "allow"],
  ["workspace://", "sandbox"],
]);

/** Warns of what compiles, but will fail or allow too much when it runs. */
export function lintRule(rule: Rule, setting: RuleSetting): Problem[] {
  const file = `${setting.stack}/${rule.file}`;
  const problems = [
    ...impossibleComparisons(file, rule.comparisons),
    ...(owningStack(setting.stack) === grantStackName ? blindAllows(file, rule) : []),
  ];
  if (!rule.exec) return firstProblems(problems);
  const { target } = rule.exec;
  const op = opKey(setting.knownOps, target);
  const cause = op === undefined ? unknownOp(target, setting) : unknownVerb(target, op);
  if (cause !== undefined) problems.push(warningIn(file, `${cause}; the rule will fail when it runs`, rule.exec));
  if (op === undefined || cause !== undefined) return firstProblems(problems);
  const aboutParams = [...unknownOptions(file, rule, op, setting), ...missingSandboxes(file, rule, op, setting)];
  return firstProblems([...problems, ...aboutParams]);
}

function unknownOp(target: string, { stack }: RuleSetting): string | undefined {
  return isBuiltInOp(target, stack) ? undefined : describeUnknownOp(target);
}

function unknownVerb(target: string, op: string): string | undefined {
  if (op !== "workspace://" || /\/\/.+\/exec$/.test(target)) return undefined;
  return "a workspace's only op is workspace://NAME/exec";
}

function unknownOptions(file: string, rule: Rule, op: string, { knownOps }: RuleSetting): Problem[] {
  const known = knownOps.get(op);
  const options = known ? optionsOf(known.params) : [];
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
