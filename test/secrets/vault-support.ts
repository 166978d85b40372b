import { expect } from "vitest";
import { rows } from "../../src/projections/table.js";

let made = 0;

/** A new tenant to import into. Each import checks that nothing which `scanner` watches for was printed. */
export async function importingTenant(node, scanner, env) {
  const name = `importing-${++made}`;
  await node.client.call("tenant/create", { name });
  return {
    name,
    async run(args, moreEnv = {}) {
      const ended = await node.cli(["secrets", "import", "--tenant", name, "--from-vault", ...args], {
        env: { ...env, ...moreEnv },
      });
      expect(scanner.findIn("the output", ended.stdout + ended.stderr)).toEqual([]);
      return ended;
    },
    /** The value of each secret, by name. */
    async stored() {
      const { ledger, values } = await node.chassis.tenants.get(name);
      const read = async ({ name, value }) => [name, (await values.read(value)).reveal().toString()];
      return Object.fromEntries(await Promise.all(rows(ledger.state.secrets).map(read)));
    },
  };
}
