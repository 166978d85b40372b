import type { Actor } from "../../events/fields.js";
import type { Identity } from "../../events/identity/people.js";
import { appStack, type NodeClass, owningStack } from "../../events/names.js";
import { namedBy, resourcesOf } from "../../projections/grants/run-grants.js";
import { liveStandingGrant } from "../../projections/grants/standing-grants.js";
import type { State } from "../../projections/state.js";
import { rows } from "../../projections/table.js";
import { type Decider, refuse, reply } from "../decision.js";
import { entriesFor, hasRunOut, sandboxesOf } from "../identity/admission.js";
import { hasRole, identityOf } from "../identity/identities.js";
import { catalogueOf } from "../stacks/catalogue.js";

const choicesShownMax = 20;

/** One principal that a caller may act as, and how far. */
export interface Choice {
  readonly stack: string;
  readonly principal: string;
  readonly sandboxes: readonly string[];
  readonly node_class?: NodeClass | undefined;
  readonly ttl?: number | undefined;
  readonly budget?: number | undefined;
  readonly until?: number | undefined;
  readonly entry?: string;
}

function admittedChoices(state: State, identity: Identity, now: number): Choice[] {
  const { access } = catalogueOf(state);
  return [...access.principals.values()].flatMap((declared) =>
    entriesFor(access, declared, identity).flatMap(({ name: entry, who }) => {
      const { node_class, ttl, budget, until } = who;
      const terms = { sandboxes: sandboxesOf(who, declared), node_class, ttl, budget, until, entry };
      return hasRunOut(who, now) ? [] : { stack: declared.stack, principal: declared.name, ...terms };
    }),
  );
}

/** Each principal, with the sandboxes that a file gives it or, if it was set up by hand, that its standing grants cover. */
function everyChoice(state: State, asked: string | undefined): Choice[] {
  const catalogue = catalogueOf(state);
  return rows(state.principals).flatMap(({ name: principal, stack: owner, disabled, user }) => {
    if (disabled || user !== undefined || (asked !== undefined && owningStack(asked) !== owner)) return [];
    const declared = catalogue.access.principals.get(principal);
    if (declared !== undefined) return { stack: declared.stack, principal, sandboxes: declared.sandboxes };
    const stack = asked ?? owner;
    const held = [...(catalogue.stack(appStack(stack))?.sandboxes.values() ?? [])].filter((sandbox) =>
      resourcesOf([sandbox]).every((resource) => liveStandingGrant(state, { principal, ...namedBy(resource) })),
    );
    return held.length === 0 ? [] : { stack, principal, sandboxes: held.map(({ name }) => name) };
  });
}

/** What the caller may run, in the stack that it acts as if it names one. */
export function choicesOf(state: State, actor: Actor, now: number): Choice[] {
  const identity = identityOf(state, actor);
  const { principal = "", allow = [], node_class } = state.credentials.get(actor.id ?? "")?.terms ?? {};
  if (actor.kind === "runner") return [{ stack: actor.stack ?? "", principal, sandboxes: allow, node_class }];
  const actsAsAny = actor.kind === "admin" || actor.kind === "stack" || hasRole(state, actor, "operator");
  const choices = [
    ...(identity ? admittedChoices(state, identity, now) : []),
    ...(actsAsAny ? everyChoice(state, actor.stack) : []),
  ];
  return choices.filter(({ stack }) => actor.stack === undefined || appStack(stack) === appStack(actor.stack));
}

/** The one principal that fits the caller and these sandboxes. */
export function choosePrincipal(
  allow: readonly string[],
  wanted: string | undefined,
): Decider<Pick<Choice, "stack" | "principal">> {
  return (state, { actor, now }) => {
    const fitting = (choices: readonly Choice[]): Choice[] => {
      const fits = choices.filter(
        ({ principal, sandboxes }) =>
          principal === (wanted ?? principal) && allow.every((name) => sandboxes.includes(name)),
      );
      return [...new Map(fits.map((choice) => [choice.principal, choice])).values()];
    };
    const all = choicesOf(state, actor, now);
    const fits = fitting(all);
    // With none, a mint of the one that was surely meant is refused on the record, and says why.
    const [only, another] = fits.length > 0 ? fits : actor.kind === "runner" ? all : fitting(nearMisses(state, actor));
    if (only !== undefined && another === undefined)
      return reply({ stack: actor.stack ?? only.stack, principal: only.principal });

    const listed = (choices: readonly Choice[]): string =>
      choices
        .slice(0, choicesShownMax)
        .map(({ stack, principal, sandboxes }) => `--stack ${stack} --principal ${principal} (${sandboxes.join(", ")})`)
        .join("; ") + (choices.length > choicesShownMax ? "; and more" : "");
    const what = `the sandbox${allow.length > 1 ? "es" : ""} ${allow.join(", ")}`;
    if (fits.length > 1)
      return refuse(
        "invalid_arg",
        `several principals have ${what}; choose one with --stack or TXCO_STACK: ${listed(fits)}`,
      );
    const next = all.length > 0 ? `you may run: ${listed(all)}` : "name a stack with --stack to see why";
    return refuse(
      "not_found",
      `no principal that you may act as has ${what}${actor.stack ? ` in ${actor.stack}` : ""}; ${next}`,
    );
  };
}

/** The declared principals of the stack that the caller names, or else those with an entry that nearly admits it. */
function nearMisses(state: State, actor: Actor): Choice[] {
  const [identity, { access }] = [identityOf(state, actor), catalogueOf(state)];
  if (identity === undefined) return [];
  const misses = [...access.principals.values()].flatMap((declared) => {
    const { name: principal, stack, sandboxes, actors } = declared;
    const named =
      actor.stack === undefined ? entriesFor(access, declared, identity).length > 0 : appStack(actor.stack) === stack;
    const unmet = named ? 0 : actor.stack === undefined ? access.nearest(actors, identity)?.unmet.length : undefined;
    return unmet === undefined ? [] : { stack, principal, sandboxes, unmet };
  });
  const fewest = Math.min(...misses.map(({ unmet }) => unmet));
  return misses.filter(({ unmet }) => unmet === fewest);
}
