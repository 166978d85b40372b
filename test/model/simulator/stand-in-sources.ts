import { z } from "zod";
import { sourceKinds } from "../../../src/features/leases/kinds.js";
import { SecretBytes } from "../../../src/keys/secret-bytes.js";
import { managerReference } from "../../../src/stacks/source-file.js";
import { databaseKind, tokenKind } from "../spec/leases.js";

/** By a node's `stopping` signal, which is all that a kind is told of its node: its `link` and the `database`. */
export const connections = new WeakMap();

/** A manager's value is its server, a space, and a password. */
const serverOf = ({ value }) => value.reveal().toString().split(" ")[0];
const nameOf = ({ lease }) => `for_${lease}`;

function credentialFor(order, server) {
  const value = new SecretBytes(Buffer.from(`${nameOf(order)} in ${order.settings.group} at ${server}`));
  return { value, secret: value, expiresAt: order.grant.expiresAt };
}

function databaseIssuer({ link, database }) {
  return {
    nameOf,
    async issue(order, isWanted) {
      const [server, { lease, grant }] = [serverOf(order.manager), order];
      await database.create(link, { name: nameOf(order), lease, server, expiresAt: grant.expiresAt }, isWanted);
      return credentialFor(order, server);
    },
    recall: {
      serverOf,
      destroy: (manager, targets) => database.destroy(link, serverOf(manager), targets),
      extend: (manager, targets) => database.extend(link, serverOf(manager), targets),
      list: (manager) => database.list(link, serverOf(manager)),
    },
  };
}

sourceKinds.set(databaseKind, {
  name: databaseKind,
  settings: z.strictObject({ manager: managerReference, group: z.string() }),
  access: ({ group }) => `a stand-in role in ${group}`,
  start: async ({ stopping }) => databaseIssuer(connections.get(stopping)),
});

// Real identity tokens are signed on other threads, whose timing no seed fixes.
sourceKinds.set(tokenKind, {
  name: tokenKind,
  settings: z.strictObject({ group: z.string() }),
  access: ({ group }) => `a stand-in token for ${group}`,
  start: async () => ({ nameOf, issue: async (order) => credentialFor(order, "no server") }),
});
