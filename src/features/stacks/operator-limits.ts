import type { Catalogue, DeployedStack } from "../../commands/stacks/catalogue.js";
import { someOf } from "../../wording/counts.js";
import type { Draft } from "./draft.js";

const stacksShownMax = 10;

function calls({ scopes }: DeployedStack, target: RegExp): boolean {
  return scopes.some(({ rules }) => rules.some(({ exec }) => target.test(exec?.target ?? "")));
}

function runsCommands(stack: DeployedStack): boolean {
  return calls(stack, /^workspace:/i);
}

function dials(stack: DeployedStack): boolean {
  if (stack.tenant?.witnesses.length) return true;
  const hasIssuers = Object.keys(stack.tenant?.issuers ?? {}).length > 0;
  const hasManagers = [...stack.sources.values()].some(({ manager }) => manager);
  return (
    hasIssuers ||
    Object.keys(stack.tenant?.feeds ?? {}).length > 0 ||
    hasManagers ||
    calls(stack, /^https?:/i) ||
    [...stack.sandboxes.values()].some(({ network }) => network)
  );
}

export function commandsNeedingIsolation({ stacks }: Catalogue, applied: Readonly<Record<string, unknown>>): string[] {
  return stacks
    .filter((stack) => stack.byOperator && Object.hasOwn(applied, stack.name) && runsCommands(stack))
    .map(
      ({ name }) =>
        `${name} is an operator's, so until an admin applies it, its commands (workspace://) need a node with --allow-isolated-workspace`,
    );
}

/** An admin's apply vouches for an operator's files, even those that it does not change. */
export function limitsLiftedByAdmin({ before, after, versions }: Draft): string[] {
  const names = versions.flatMap(({ name }) => {
    const stack = after.stack(name);
    return before.stack(name)?.byOperator && stack && (runsCommands(stack) || dials(stack)) ? name : [];
  });
  if (names.length === 0) return [];
  return [
    `an admin's apply lifts the limits on an operator's files from ${someOf(names, stacksShownMax)}: their commands need no isolation, and they may reach private addresses`,
  ];
}
