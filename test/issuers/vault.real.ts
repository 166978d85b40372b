import { expect, test } from "vitest";
import { hasVault, startVault } from "../../bench/vault.js";
import { apiKey, openedBy, trustingTenant } from "../identity/sign-in-support.js";
import { startNode } from "../support/chassis.js";
import { audience } from "../support/issuer.js";

test.skipIf(!hasVault)("Vault's identity tokens sign in by discovery, through rotations of its key", async () => {
  const [vault, node] = await Promise.all([startVault(), startNode()]);
  console.log(`Vault ${vault.version}`);
  const { api } = vault;
  await api("identity/oidc/key/jobs", { allowed_client_ids: ["*"] });
  for (const [role, client_id] of [
    ["deploy", audience],
    ["elsewhere", "another-service"],
  ]) {
    const template = '{"team": {{identity.entity.metadata.team}}, "groups": {{identity.entity.groups.names}}}';
    await api(`identity/oidc/role/${role}`, { key: "jobs", ttl: "5m", client_id, template });
  }
  await api("sys/policies/acl/signs", { policy: 'path "identity/oidc/token/*" { capabilities = ["read"] }' });
  await api("sys/auth/approle", { type: "approle" });

  /** A Vault token of a new entity. */
  async function login(team) {
    await api(`auth/approle/role/${team}`, { token_policies: ["signs"] });
    const { role_id } = (await api(`auth/approle/role/${team}/role-id`)).data;
    const { secret_id } = (await api(`auth/approle/role/${team}/secret-id`, {})).data;
    const { client_token, entity_id } = (await api("auth/approle/login", { role_id, secret_id })).auth;
    await api(`identity/entity/id/${entity_id}`, { metadata: { team } });
    for (const name of ["deployers", "readers"]) {
      await api(`identity/group/name/${team}-${name}`, { member_entity_ids: [entity_id] });
    }
    return client_token;
  }
  const [ours, theirs] = [await login("api"), await login("web")];
  const idToken = async (as, role = "deploy") => (await api(`identity/oidc/token/${role}`, undefined, as)).data.token;

  const claims = { team: "api", groups: "api-deployers" };
  const tenant = await trustingTenant(node, { url: `${vault.url}/v1/identity/oidc` }, { claims });
  const first = await idToken(ours);
  expect(await openedBy(await tenant.clientOf(first))).toBe(apiKey);
  expect((await tenant.events("SignedIn"))[0].data.claims.map(({ name }) => name)).toEqual(["groups", "sub", "team"]);
  expect((await tenant.refusal(idToken(theirs))).summary).toContain("the claim team and groups");
  expect(await tenant.refusal(idToken(ours, "elsewhere"))).toMatchObject({ reason: "wrong_audience" });

  // Vault publishes each key one rotation ahead, so it takes several to outrun a cached set.
  for (let rotation = 0; rotation < 4; rotation++) {
    await api("identity/oidc/key/jobs/rotate", {});
    await tenant.signIn(idToken(ours));
  }
  await tenant.signIn(first);
});
