/**
 * What the `_grant` stack makes of one request: the reason to refuse it, or undefined to allow it.
 * A rule is `{scope, when(facts), allow?, hold?, fails?, calls?}`, where `calls` names an op.
 */
export function verdictOf(rules, facts) {
  let allow: unknown;
  let hold = false;
  for (const scope of [...new Set(rules.map((rule) => rule.scope))].sort((a, b) => a - b)) {
    const fired = rules.filter((rule) => rule.scope === scope && rule.when(facts));
    if (fired.some(({ calls }) => calls && !facts.called(calls))) return "no verdict before the op is called";
    if (fired.some(({ fails, calls }) => fails || (calls && facts.failed(calls)))) return "rule_error";
    hold ||= fired.some((rule) => rule.hold);
    const said = fired.map((rule) => rule.allow).filter((value) => value !== undefined);
    if (said.length > 0) allow = said.find((value) => typeof value !== "boolean") ?? !said.includes(false);
  }
  if (hold) return "held";
  if (allow === undefined) return facts.proposed;
  if (typeof allow !== "boolean") return "rule_malformed";
  return allow ? undefined : "rule";
}

/** The policies that the rules name for a request which they allow. A rule's `approval(facts)` gives its own. */
export const policiesNamed = (rules, facts) =>
  rules.flatMap((rule) => (rule.approval && rule.when(facts) ? rule.approval(facts) : []));
