import { METHODS } from "node:http";
import { proposalReason, via } from "../events/grants/requests.js";
import { filePath, nodeClass, pullPolicy, resourceKind } from "../events/names.js";
import { runSource } from "../events/stacks/runs.js";
import type { Comparison, Json, Problem } from "../rules/index.js";
import { actorFacts, grantFacts } from "./grant-facts.js";
import { warningIn } from "./problems.js";

interface Fact {
  readonly values: readonly Json[];
  /** How a message names the values. */
  readonly described: string;
}

function oneOf(...values: Json[]): Fact {
  return { values, described: values.map((value) => JSON.stringify(value)).join(" or ") };
}

function upTo(last: number): Fact {
  return { values: Array.from({ length: last + 1 }, (_, value) => value), described: `a number from 0 to ${last}` };
}

const flag = oneOf(true, false);
const httpMethod: Fact = { values: METHODS, described: 'an HTTP method in capitals, such as "POST"' };

/** The facts that have few values. */
const closedFacts = new Map<string, Fact>([
  ["@src", oneOf(...runSource.options, "grant")],
  ["@web.req.method", httpMethod],
  ["@grant.phase", oneOf("request")],
  ["@grant.kind", oneOf(...resourceKind.options)],
  ["@grant.verb", oneOf("release", "invoke", "use")],
  ["@grant.http.method", httpMethod],
  ["@grant.via", oneOf(...via.options)],
  ["@grant.node.class", oneOf(...nodeClass.options)],
  ["@grant.source.pull", oneOf(...pullPolicy.options)],
  ["@grant.secret.pull", oneOf(...pullPolicy.options)],
  ...["exists", ...proposalReason.options].map((check): [string, Fact] => [`@grant.checks.${check}`, flag]),
  ["@grant.proposed.allow", flag],
  ["@grant.proposed.reason", oneOf(...proposalReason.options)],
  ["@grant.time.hour", upTo(23)],
  ["@grant.time.minute", upTo(59)],
  ["@grant.time.weekday", upTo(6)],
]);

/** `@grant.file` has many values, but equals a literal only if a sandbox could declare that. */
function fileFact({ operator, literal }: Comparison): Fact | undefined {
  if (!["==", "!="].includes(operator) || typeof literal !== "string" || filePath.safeParse(literal).success)
    return undefined;
  return {
    values: ["", "a"],
    described: 'the path as its sandbox writes it, such as "conf/app.key", "~/.netrc" or "$KUBECONFIG"',
  };
}

/** A list is compared as its JSON, so it never equals one group's name. */
function groupsFact({ operator, literal }: Comparison): Fact | undefined {
  if (!["==", "!="].includes(operator) || typeof literal !== "string" || literal.startsWith("[")) return undefined;
  return { values: ["[]"], described: `a list; test for one group with =~ /"${literal}"/` };
}

const openFacts = new Map([
  ["@grant.file", fileFact],
  ["@grant.actor.groups", groupsFact],
]);

/** Warns of a comparison that no value of its fact can turn, which silently disarms a rule that was meant to deny. */
export function impossibleComparisons(file: string, comparisons: readonly Comparison[]): Problem[] {
  return comparisons.flatMap((comparison) => {
    const name = comparison.path.replace(/^_txc\./, "@");
    const field = name === comparison.path ? undefined : /^@grant\.([^.]+)/.exec(name)?.[1];
    if (field !== undefined && !grantFacts.some((known) => known === field)) {
      return [warningIn(file, `there is no fact @grant.${field}; @grant has ${grantFacts.join(", ")}`, comparison)];
    }
    const ofActor = field === "actor" ? name.split(".")[2] : undefined;
    if (ofActor !== undefined && !actorFacts.includes(ofActor)) {
      return [warningIn(file, `there is no fact @grant.actor.${ofActor}; it has ${actorFacts.join(", ")}`, comparison)];
    }
    const fact = name === comparison.path ? undefined : (openFacts.get(name)?.(comparison) ?? closedFacts.get(name));
    if (fact === undefined) return [];
    const negated = comparison.operator === "!=";
    // A rule may be asking whether the fact is there at all.
    if ([undefined, ...fact.values].some((value) => comparison.holdsFor(value) !== negated)) return [];
    const message = `this is ${negated ? "always" : "never"} true, since ${name} is ${fact.described}`;
    return [warningIn(file, message, comparison)];
  });
}
