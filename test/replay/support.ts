import { scanLedger } from "../../src/audit/proof/scan.js";
import { storedHistory } from "../../src/audit/replay/stored-history.js";
import { setUpRelease } from "../support/release.js";

let tenants = 0;

/** As the ops read it, without the cost of their threads. */
export const historyOf = (ledger) => storedHistory(ledger, scanLedger(ledger, { seen: ledger.head, exporting: true }));

/** A new tenant with the release stack. `rules` are its `_grant` files. */
export async function releaseTenant(node, { rules, stacks, ...setup } = {}) {
  const name = `replay-${++tenants}`;
  await node.client.call("tenant/create", { name });
  const client = node.clientFor({ tenant: name });
  await setUpRelease(client, { ...setup, stacks: { ...stacks, ...(rules && { _grant: rules }) } });
  const { ledger } = await node.chassis.tenants.get(name);
  return {
    name,
    client,
    ledger,
    cli: (args, options) => node.cli(["--tenant", name, ...args], options),
    events: async (type) => (await node.events(name)).filter((event) => type === undefined || event.type === type),
    /** Opens sandboxes, and answers the request's id whether or not it was refused. */
    async open(token, sandboxes = ["github"]) {
      const answer = await client.present(token, "/v1/open", JSON.stringify({ sandboxes }));
      return answer.headers["txco-rid"];
    },
    /** Calls a capability, and answers the request's id. */
    async call(token, capability, input = {}) {
      const answer = await client.present(token, `/v1/cap/${capability}`, JSON.stringify({ input }));
      return answer.headers["txco-rid"];
    },
    /** Appends events that no decider gave, as a dishonest node that holds the ledger's keys would. */
    plant: (events, actor) =>
      ledger.record(
        { ...ledger.ownCaller(), ...(actor && { actor }) },
        ...events.map(({ type, data }) => ({ type, data })),
      ),
  };
}

export const crm = {
  files: { "SANDBOXES/crm.yaml": "capabilities: [crm.lookup]\n" },
  stacks: { crm: { "CAPS/crm.lookup.yaml": "", "100/answer.txcl": "EMIT ._cap.output.found = true" } },
};

/** A rule that calls an op, so that each decision has evidence. */
export const callsAnOp = 'EXEC "txco://principal/create" WITH principal = "service:probe", into = "_probe"';
