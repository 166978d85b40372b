import { expect } from "vitest";
import { stringify } from "yaml";
import { setSecret } from "../support/release.js";
import { fails } from "../support/tenant.js";

export const [stack, principal] = ["api", "service:api"];
export const deployKey = "deploy-key-0123456789";

/** Two of sam, sue and sid approve, and pat may break glass. kim only asks. */
export const production = {
  by: [{ group: "security" }],
  count: 2,
  renew_for: "4h",
  break_glass: [{ group: "platform" }],
  personal_credentials: true,
};
const groups = { security: { members: ["sam", "sue", "sid"] }, platform: { members: ["pat"] } };

/** A `_grant` stack of one file for each rule. */
export function grantRules(...rules) {
  return { _grant: Object.fromEntries(rules.map((rule, index) => [`0/rule-${index}.txcl`, rule])) };
}
export const holdEverything = grantRules('EMIT @grant.res.approval = "production"');

let made = 0;

/**
 * A new tenant whose stack `api` has the sandboxes `prod`, behind the policy `production`, and `dev` and `tools`, behind
 * none. kim, pat, sam and `actors` may act as its principal. `policy` amends the policy, `tenant` amends TENANT.yaml,
 * `files` are added to the stack, and `stacks` are applied beside it.
 */
export async function approvalTenant(node, { policy, tenant, files, stacks, actors = [] } = {}) {
  const name = `approvals-${++made}`;
  await node.client.call("tenant/create", { name });
  const admin = node.clientFor({ tenant: name });
  const [people, tokens] = [{}, {}];
  for (const handle of ["kim", "pat", "sam", "sue", "sid"]) {
    await admin.call("person/add", { handle, email: `${handle}@example.com` });
    tokens[handle] = (await admin.call("token/create", { role: "person", person: handle })).token;
    people[handle] = node.clientFor({ tenant: name, token: tokens[handle] });
  }
  await setSecret(admin, "DEPLOY_KEY", deployKey, { stack });
  await setSecret(admin, "DEV_KEY", "dev-key-0123456789", { stack });

  /** The stacks, with these amendments on top of the tenant's own. */
  const stacksWith = (edits = {}) => {
    const all = {
      "SANDBOXES/prod.yaml": "approval: production\nenv:\n  KEY: secret:DEPLOY_KEY\n",
      "SANDBOXES/dev.yaml": "env:\n  DEV: secret:DEV_KEY\n",
      "SANDBOXES/tools.yaml": "capabilities: [mail.send]\n",
      "CAPS/mail.send.yaml": "description: Sends mail\n",
      "0/answer.txcl": 'WHEN @cap.name == "mail.send"\nEMIT ._cap.output = @cap.input',
      ...files,
      ...edits.files,
    };
    const sandboxes = Object.keys(all).flatMap((path) => /^SANDBOXES\/(.+)\.yaml$/.exec(path)?.[1] ?? []);
    const acting = [...["kim", "pat", "sam"].map((person) => ({ person, node_class: "reviewed" })), ...actors];
    const approvals = { production: { ...production, ...policy, ...edits.policy }, ...tenant?.approvals };
    const file = { groups, ...tenant, approvals, ...edits.tenant };
    const plain = (value) => stringify(value, { aliasDuplicateObjects: false });
    return {
      "_sys/tenant": { "TENANT.yaml": plain(file) },
      [stack]: {
        ...all,
        "ACCESS.yaml": plain({ principals: { [principal]: { sandboxes, actors: acting } }, pull: "any" }),
      },
      ...stacks,
      ...edits.stacks,
    };
  };
  const apply = (edits) => admin.call("stack/apply", { stacks: stacksWith(edits) });
  await apply();

  const mint = (params, client = people.kim) =>
    client.call("delegate/mint", { principal, run: "deploy", allow: ["prod"], ...params }, { stack });
  /** Expects a mint to be held, and answers the approval's id. */
  const hold = async (params, client) =>
    (await fails(mint(params, client), "txco_delegate_approval_required")).approval;
  /** Votes as each of these people, by default sue and sid, and answers the last result. */
  const approve = async (id, ...handles) => {
    let result;
    for (const handle of handles.length > 0 ? handles : ["sue", "sid"])
      result = await people[handle].call("approval/approve", { id });
    return result;
  };

  return {
    name,
    admin,
    /** A client, and a personal credential's token, by handle. */
    people,
    tokens,
    stacksWith,
    apply,
    mint,
    hold,
    approve,
    show: (id) => admin.call("approval/show", { id }),
    /** Asks, has it approved, and answers the run grant. */
    async approved(params, client) {
      await approve(await hold(params, client));
      return mint(params, client);
    },
    /** Starts work that needs no approval to start, and answers its grant, its token and ways to present that. */
    async work(params, client = people.kim) {
      const grant = await mint({ allow: ["dev", "tools"], ...params }, client);
      return workWith(client, grant);
    },
    /** Runs `txco` as a person. */
    cli: (handle, args) =>
      node.cli(args, { env: { TXCO_URL: node.url, TXCO_TOKEN: tokens[handle], TXCO_TENANT: name } }),
    events: async (type) => (await node.events(name)).filter((event) => (type ?? event.type) === event.type),
    async expectReplayToMatch() {
      expect(await admin.call("audit/replay", {})).toMatchObject({ mismatches: [], unverified: [] });
    },
  };
}

/** Each way to present the grant's token answers the status and the fields of the body. */
export async function workWith(client, grant) {
  const token = await client.handOver(grant.id, { stack });
  const post = async (path, body, via = client) => {
    const answer = await via.present(token, path, JSON.stringify(body));
    return { status: answer.status, ...JSON.parse(answer.body.toString()) };
  };
  return {
    grant,
    token,
    post,
    open: (more, via) => post("/v1/open", { sandboxes: ["dev"], ...more }, via),
    call: (input, more) => post("/v1/cap/mail.send", { input, ...more }),
    wait: (id, timeout) => post("/v1/approval/wait", { id, timeout }),
    spent: async () => (await client.call("delegate/get", { id: grant.id }, { stack })).spent.calls,
  };
}
