import { expect } from "vitest";
import { mint, mintToken, setUpRelease, stack } from "./release.js";

export const patience = { timeout: 30_000, interval: 20 };
export const wholeSeconds = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
export const anId = (prefix) => expect.stringMatching(new RegExp(`^${prefix}_[A-Za-z0-9]{20,}$`));

/** The files of sandboxes, from each one's name to its variables and their secrets. */
export function sandboxFiles(sandboxes) {
  const file = (env) => ["env:", ...Object.entries(env).map(([name, secret]) => `  ${name}: secret:${secret}`)];
  return Object.fromEntries(
    Object.entries(sandboxes).map(([name, env]) => [`SANDBOXES/${name}.yaml`, `${file(env).join("\n")}\n`]),
  );
}

export const values = { GITHUB_PAT: "ghp_test_value_0123456789", DB_DSN: "postgres://app:pw-0123456789@db/app" };

let tenants = 0;

/** A new tenant that has the `release` stack, with the sandboxes `github` and `db` and any others that are given. */
export async function newTenant(node, { sandboxes, files, secrets, ...setup } = {}) {
  const name = `tenant-${++tenants}`;
  await node.client.call("tenant/create", { name });
  const client = node.clientFor({ tenant: name });
  await setUpRelease(client, {
    ...setup,
    secrets: { ...values, ...secrets },
    files: { ...sandboxFiles({ db: { DSN: "DB_DSN" }, ...sandboxes }), ...files },
  });
  const call = (op, params = {}, as = stack) => client.call(op, params, { stack: as ?? undefined });
  const events = async (type) => (await node.events(name)).filter((event) => (type ?? event.type) === event.type);

  /** Opens sandboxes, and answers their variables as text. */
  const open = async (token, ...names) => {
    const env = await client.open(token, names.length === 0 ? ["github"] : names);
    return Object.fromEntries([...env].map(([variable, bytes]) => [variable, bytes.toString()]));
  };

  return {
    name,
    client,
    /** Calls an op as the stack `release`, as another, or with null as none. */
    call,
    events,
    open,
    mint: (params) => mint(client, params),
    mintToken: (params) => mintToken(client, params),
    get: ({ id }) => call("delegate/get", { id }),
    /** Expects an opening to be refused, and answers the reason that the ledger gives. */
    async refusal(token, ...names) {
      const { rid } = await fails(open(token, ...names), "refused");
      return (await events("SandboxRefused")).find((event) => event.rid === rid)?.data.reason;
    },
    /** The events that `act` appends. */
    async appendedBy(act) {
      const before = (await events()).length;
      await act();
      return (await events()).slice(before);
    },
    /** Makes a credential, and answers its id, its token and a client that uses it. */
    async credential(terms) {
      const { id, token } = await client.call("token/create", terms);
      return { id, token, client: node.clientFor({ tenant: name, token }) };
    },
  };
}

/** Expects a call to fail with this code and, if given, a message that holds this text. Answers the error. */
export async function fails(call, code, text = "") {
  const error = await call.then(
    (answer) => expect.unreachable(`expected ${code}, but the answer was ${JSON.stringify(answer)}`),
    (thrown) => thrown,
  );
  expect({ code: error.code, message: error.message }).toEqual({ code, message: expect.stringContaining(text) });
  return error;
}

export function typesOf(events) {
  return events.map(({ type }) => type);
}

export function times(count, make) {
  return Array.from({ length: count }, (_, index) => make(index));
}
