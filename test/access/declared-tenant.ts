import { expect, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { signIn } from "../../src/client/index.js";
import { checkReplay } from "../model/replay-law.js";
import { audience } from "../support/issuer.js";
import { setSecret } from "../support/release.js";
import { fails, sandboxFiles } from "../support/tenant.js";

export const principal = "service:api";
const sandboxes = { app: { DB: "DB_URL" }, deploy: { TOKEN: "DEPLOY_TOKEN", DB: "DB_URL" } };

/** A stack with these sandboxes and, unless it is undefined, this `ACCESS.yaml`. */
export function stackWith(access, boxes = sandboxes) {
  return { ...sandboxFiles(boxes), ...(access && { "ACCESS.yaml": stringify(access) }) };
}

/** The stack `api`, whose principal has both sandboxes and these actors. */
export function apiFor(actors, rest = {}, boxes = sandboxes) {
  const principals = { [principal]: { sandboxes: ["app", "deploy"], actors } };
  return { api: stackWith({ principals, pull: "any", ...rest }, boxes) };
}

/** Expects a refusal whose code ends so, whichever family of ops it is from. */
export async function refused(call, code, text = "") {
  const { code: given } = await call.then(
    () => expect.unreachable(`expected ${code}`),
    (error) => error,
  );
  expect(given).toMatch(RegExp(`_${code}$`));
  return fails(call, given, text);
}

let made = 0;
let runs = 0;

/**
 * A new tenant with the people ana and bo, and the secrets of `api`. Given an issuer, its `TENANT.yaml` trusts that as
 * `ci` and `sso`. When the test ends, every decision in it must replay.
 */
export async function declaredTenant(node, issuer?) {
  const name = `declared-${++made}`;
  await node.client.call("tenant/create", { name });
  const client = node.clientFor({ tenant: name });
  for (const handle of ["ana", "bo"]) await client.call("person/add", { handle, email: `${handle}@example.com` });
  for (const secret of ["DB_URL", "DEPLOY_TOKEN"])
    await setSecret(client, secret, `value of ${secret}`, { stack: "api" });
  onTestFinished(async () => void (await checkReplay(await node.events(name))));

  const events = async (type) => (await node.events(name)).filter((event) => (type ?? event.type) === event.type);
  const issuers = issuer && {
    ci: { url: issuer.url, audience },
    sso: { url: issuer.url, client_id: "txco", people: true },
  };
  const tenantFile = (file) => ({ "_sys/tenant": { "TENANT.yaml": stringify({ issuers, ...file }) } });

  function holder({ token, id, credential = id }) {
    const own = node.clientFor({ tenant: name, token });
    const mint = (terms, options?) =>
      own.call("delegate/mint", { principal, run: `run-${++runs}`, allow: ["app"], ...terms }, options);
    return {
      credential,
      client: own,
      mint,
      /** Mints, and answers the grant with a `token`. */
      async run(terms?) {
        const grant = await mint(terms);
        return { ...grant, token: await own.handOver(grant.id) };
      },
    };
  }
  const signedIn = async (claims) => holder(await signIn({ url: node.url, tenant: name }, await issuer.sign(claims)));

  return {
    name,
    client,
    events,
    tenantFile,
    apply: (stacks, options?) => client.call("stack/apply", { stacks, ...options }),
    asApi: (op, params) => client.call(op, params, { stack: "api" }),
    /** With a personal credential. */
    person: async (person, terms?) => holder(await client.call("token/create", { person, ...terms })),
    /** Signed in at the issuer, which says that they are in these groups. */
    account: (sub, groups = []) =>
      signedIn({ aud: "txco", sub, email: `${sub}@example.com`, email_verified: true, groups }),
    job: signedIn,
    /** The names that a principal holds, as this node or another has them. */
    async held(who = principal, at = node) {
      const { items } = await at.clientFor({ tenant: name }).call("grant/list", { principal: who }, { stack: "api" });
      return items.map((grant) => grant.name).sort();
    },
    /** "released", or the reason that the ledger gives. */
    async opening({ token }, sandbox = "app") {
      const rid = await client.open(token, [sandbox]).then(
        () => undefined,
        (error) => error.rid ?? Promise.reject(error),
      );
      return rid ? (await events("SandboxRefused")).find((event) => event.rid === rid).data.reason : "released";
    },
  };
}
