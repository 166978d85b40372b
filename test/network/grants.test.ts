import { describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { startPlainOrigin } from "../support/origin.js";
import { principal } from "../support/release.js";
import { fails, newTenant } from "../support/tenant.js";
import { keyed, networkFile, networkTenant } from "./support.js";

const node = await startNode();
const { origin } = await startPlainOrigin((_request, response) => response.end("ok"));
const apiKey = { principal, kind: "secret", name: "API_KEY" };
const api = (settings) => ({ [origin]: keyed({}, settings) });

describe("the verbs of a standing grant", () => {
  const files = { "SANDBOXES/held.yaml": "env: {KEY: secret:API_KEY}" };

  test("neither implies the other, and a grant with none means release", async () => {
    const { call, mint } = await networkTenant(node, { api: api(), pat: api({ secret: "GITHUB_PAT" }) }, { files });
    await fails(mint({ allow: ["held"] }), "txco_delegate_exceeds_standing", "secret:API_KEY");
    await fails(mint({ allow: ["pat"] }), "txco_delegate_exceeds_standing", "--secret GITHUB_PAT --verb use");
    expect(await mint({ allow: ["api"] })).toMatchObject({ allow: ["use:API_KEY"], network: ["api"] });
    expect(await call("grant/put", apiKey)).toMatchObject({ verbs: ["release"], created: true });
    expect(await call("grant/put", { ...apiKey, verbs: ["use"] })).toMatchObject({ verbs: ["use"], created: false });
    await fails(call("grant/put", { ...apiKey, verbs: "invoke" }), "txco_grant_invalid_arg", "release and use");
    await fails(
      call("grant/put", { principal, kind: "capability", name: "a", verbs: "use" }),
      "txco_grant_invalid_arg",
    );
  });

  test("revoking by name ends every verb, and by id only that grant's", async () => {
    const { call, work, data } = await networkTenant(node, { api: api() }, { files });
    const { send } = await work();
    await call("grant/revoke", { id: (await call("grant/put", apiKey)).id });
    expect((await send("GET /")).status).toBe(200);
    await call("grant/put", apiKey);
    expect(await call("grant/revoke", apiKey)).toMatchObject({ verbs: ["release", "use"], revoked: true });
    expect((await call("grant/list", { kind: "secret", name: "API_KEY" })).items).toEqual([]);
    expect((await send("GET /")).status).toBe(403);
    expect(await data("NetworkRefused")).toMatchObject([{ reason: "standing" }]);
  });

  test("a grant to be handed a secret does not let work use it", async () => {
    const { call, work, data } = await networkTenant(node, { api: api() }, { files });
    const { send } = await work();
    await call("grant/revoke", apiKey);
    await call("grant/put", apiKey);
    expect((await send("GET /")).status).toBe(403);
    expect(await data("NetworkRefused")).toMatchObject([{ reason: "standing" }]);
  });

  test("txco grant put gives both as one grant", async () => {
    const { name, call } = await newTenant(node);
    const flags = `--tenant ${name} --stack release --principal ${principal} --secret NEW --verb use,release`;
    const put = await node.json(["grant", "put", ...flags.split(" ")]);
    expect((await call("grant/list", { kind: "secret", name: "NEW" })).items).toMatchObject([
      { id: put.id, verbs: ["release", "use"] },
    ]);
  });

  test("ACCESS.yaml gives exactly the verbs that the sandboxes need", async () => {
    const { call } = await newTenant(node);
    await call("grant/put", { ...apiKey, verbs: ["release", "use"] });
    const verbsWith = async (...sandboxes) => {
      const access = JSON.stringify({ principals: { [principal]: { sandboxes } } });
      const release = { ...files, "SANDBOXES/api.yaml": networkFile(api()), "ACCESS.yaml": access };
      await call("stack/apply", { stacks: { release } }, null);
      return (await call("grant/list", { principal })).items.flatMap(({ name, verbs }) => `${name} ${verbs}`).sort();
    };
    expect(await verbsWith("api")).toEqual(["API_KEY use"]);
    expect(await verbsWith("api", "held")).toEqual(["API_KEY release", "API_KEY use"]);
    expect(await verbsWith("held")).toEqual(["API_KEY release"]);
  });
});

describe("narrowing", async () => {
  const allow = ["GET /repos/*", "ANY /gists"];
  const refused = {
    wider_path: [api({ allow: ["GET /*"] }), `"GET /*" at ${origin}`],
    wider_method: [api({ allow: ["ANY /repos/*"] }), '"ANY /repos/*"'],
    other_header: [api({ allow, header: "X-Debug" }), "the same secret, header and format"],
    other_format: [api({ allow, format: "token {}" }), "the same secret, header and format"],
    as_basic: [api({ allow, basic: "me" }), "the same secret, header and format"],
    slashes: [api({ allow, encoded_slashes: true }), "the same secret, header and format"],
    other_origin: [{ "https://other.test": keyed({}, { allow }) }, "https://other.test"],
    other_tunnel: [{ "https://other.test": {} }, "https://other.test"],
    tunnelled: [{ [origin]: {} }, "as a tunnel"],
  };
  const networks = {
    parent: { ...api({ allow }), "https://mirror.test": {} },
    less: { ...api({ allow: ["GET /repos/acme/*", "POST /gists"] }), "https://mirror.test": {} },
    ...Object.fromEntries(Object.entries(refused).map(([name, [network]]) => [name, network])),
  };
  const { call, mint, work } = await networkTenant(node, networks, {
    files: { "SANDBOXES/held.yaml": "env: {KEY: secret:API_KEY}" },
  });
  await call("grant/put", apiKey);
  const parent = (await mint({ allow: ["parent"] })).id;

  test("a child has only its own entries", async () => {
    const { send } = await work({ allow: ["less"], parent, budget: 5 });
    expect([(await send("GET /repos/acme/site")).status, (await send("GET /repos/other/site")).status]).toEqual([
      200, 403,
    ]);
  });

  test.each(Object.entries(refused))("refuses %s", async (name, [, expected]) => {
    await fails(mint({ allow: [name], parent, budget: 1 }), "txco_delegate_exceeds_parent", expected);
  });

  test("never turns a use into a release, nor the reverse", async () => {
    await fails(mint({ allow: ["held"], parent, budget: 1 }), "txco_delegate_exceeds_parent", "secret:API_KEY");
    const holder = (await mint({ allow: ["held"] })).id;
    await fails(mint({ allow: ["less"], parent: holder, budget: 1 }), "txco_delegate_exceeds_parent", "use:API_KEY");
  });
});

test("a mint names the network by its file's hash, and an edit changes no live grant", async () => {
  const { call, work, data } = await networkTenant(node, { api: api({ allow: ["GET /old"] }) });
  const before = await work();
  await call(
    "stack/apply",
    { stacks: { release: { "SANDBOXES/api.yaml": networkFile(api({ allow: ["GET /new"] })) } } },
    null,
  );
  const after = await work();
  const statuses = ({ send }) => Promise.all(["GET /old", "GET /new"].map(async (line) => (await send(line)).status));
  expect([await statuses(before), await statuses(after)]).toEqual([
    [200, 403],
    [403, 200],
  ]);
  const [{ sandboxes }] = await data("RunGrantMinted");
  expect(sandboxes).toEqual([{ name: "api", env: [], capabilities: [], uses: ["API_KEY"], hash: expect.any(String) }]);
});

test("containing a secret revokes the grants that only use it", async () => {
  const { call, work } = await networkTenant(node, { api: api() });
  const { grant } = await work();
  expect(JSON.stringify(await call("delegate/contain", { secret: "API_KEY" }, null))).toContain(grant.id);
});

test("an operator's sandbox reaches this machine only where an admin has allowed it", async () => {
  const own = await startPlainOrigin((_request, response) => response.end("ok"));
  const byName = own.origin.replace("127.0.0.1", "localhost");
  const network = { [own.origin]: keyed({}), [byName]: keyed({}) };
  const answers = async (at) => {
    const tenant = await networkTenant(at, { api: network });
    // This leaves a connection open, which the operator's grant must not get.
    expect((await (await tenant.work()).send("GET /")).status).toBe(200);
    const { client } = await tenant.credential({ role: "operator" });
    const apply = (as, description) =>
      as.call("stack/apply", { stacks: { release: { "SANDBOXES/api.yaml": networkFile(network, { description }) } } });
    await apply(client, "an operator's");
    const { send } = await tenant.work();
    await apply(tenant.client, "an admin's again");
    return Promise.all(Object.keys(network).map((each) => send("GET /", { origin: each })));
  };
  expect(await answers(node)).toMatchObject(
    Array(2).fill({ status: 502, text: expect.stringContaining("--allow-egress") }),
  );
  expect(own.seen).toHaveLength(1);
  expect(await answers(await startNode({ allowEgress: "127.0.0.0/8" }))).toMatchObject(Array(2).fill({ status: 200 }));
});
