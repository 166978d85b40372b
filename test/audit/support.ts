import { AuditIndex } from "../../src/audit/index/audit-index.js";
import { mintToken, stack } from "../support/release.js";
import { releaseTenant } from "../support/rule-ops.js";

/** A tenant with the stack `release`, and short ways to make history in it and to ask about it. */
export async function auditedTenant(node, setUp) {
  const tenant = await releaseTenant(node, setUp);
  const { client } = tenant;
  return {
    ...tenant,
    ask: (question, params = {}) => client.call(`audit/${question}`, params),
    call: (op, params) => client.call(op, params, { stack }),
    cli: (args, options) => node.cli(["--tenant", tenant.name, ...args], options),
    /** Mints and opens. The answer's `open` opens again, and answers the error of a refusal. */
    async release(params = {}) {
      const { grant, token } = await mintToken(client, params);
      const open = () => client.open(token, params.allow ?? ["github"]).catch((error) => error);
      return { ...grant, open, opened: await open() };
    },
  };
}

/** An index of these events in this thread, in a temporary file. The caller closes it. */
export function indexOf(events) {
  const index = new AuditIndex();
  for (const event of events) index.add(event);
  index.commit();
  return index;
}
