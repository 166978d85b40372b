import { isDeepStrictEqual } from "node:util";
import { Layer } from "../../src/projections/layer.js";
import { applyEvent, tablesOver } from "../../src/projections/state.js";
import { FilesInForce } from "./files-in-force.js";
import { law, uphold } from "./law.js";
import { resourceOf } from "./spec/files.js";

/** Who exists and holds what, and each secret's policy. */
function accessIn(tables) {
  const live = tables.holdings
    .scan()
    .map(([, id]) => tables.standingGrants.get(id))
    .filter(({ revokedAt }) => !revokedAt);
  const held = Object.fromEntries(tables.principals.scan().map(([name]) => [name, []]));
  for (const { principal, kind, name, verbs } of live) held[principal].push(resourceOf(kind, name, verbs?.[0]));
  for (const resources of Object.values(held)) resources.sort();
  return { held, pulls: tables.secrets.scan().map(([key, { pull }]) => [key, pull]) };
}

/**
 * Folds a history as a node does. Wherever a crash could cut an apply short, access must be as it was before, and once
 * stacks are in effect their principals must hold just what the files need. `fold` is the product's, but for a test.
 */
export function checkApplies(events, fold = applyEvent) {
  const tables = tablesOver(() => new Layer());
  const inForce = new FilesInForce();
  let beforeStaging;
  for (const event of events) {
    const { type, data, position } = event;
    const [activates, was] = [type === "StacksActivated", inForce.files];
    const before = activates || (data.staged && !beforeStaging) ? accessIn(tables) : undefined;
    fold(tables, event);
    inForce.observe(event);

    if (data.staged) beforeStaging ??= before;
    if (data.staged && !events[position + 1]?.data.staged) {
      uphold(law.atomic, isDeepStrictEqual(accessIn(tables), beforeStaging), event);
      beforeStaging = undefined;
    }
    if (!activates) continue;

    const { files } = inForce;
    const { held } = accessIn(tables);
    const changed = [...data.removed, ...data.stacks.map(({ name }) => name)];
    const declared = [...was.principals, ...files.principals];
    const applied = declared.filter(({ stack }) => changed.includes(stack)).map(({ name }) => name);
    // An apply also undoes drift in stacks whose files stay the same.
    const moved = Object.keys(held).filter((name) => !isDeepStrictEqual(held[name], before.held[name]));
    for (const name of new Set([...applied, ...moved])) {
      const exact = isDeepStrictEqual(held[name], files.needs(files.principal(name)).sort());
      uphold(law.atomic, exact && declared.some((one) => one.name === name), { name, held: held[name], event });
    }
  }
}
