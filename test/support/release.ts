export const stack = "release";
export const principal = "service:release";
export const githubSandbox = "env:\n  GH_TOKEN: secret:GITHUB_PAT\n";

export function setSecret(client, name, value, { pull, stack } = {}) {
  const stored = client.call("secret/set", { name, value_base64: Buffer.from(value).toString("base64") }, { stack });
  return pull === undefined ? stored : stored.then(() => client.call("secret/policy", { name, pull }, { stack }));
}

/**
 * Sets up the stack `release`, whose principal holds each of `secrets` and may open the sandbox `github`.
 * `files` adds to that stack, and `stacks` adds others.
 */
export async function setUpRelease(client, { secrets, pull = "any", files, stacks } = {}) {
  await client.call("stack/apply", {
    stacks: { [stack]: { "SANDBOXES/github.yaml": githubSandbox, ...files }, ...stacks },
  });
  await client.call("principal/create", { principal }, { stack });
  for (const [name, value] of Object.entries(secrets ?? { GITHUB_PAT: "ghp_test_value_0123456789" })) {
    await setSecret(client, name, value, { pull });
    await client.call("grant/put", { principal, kind: "secret", name }, { stack });
  }
}

let runs = 0;

export function mint(client, params = {}) {
  return client.call("delegate/mint", { principal, run: `run-${++runs}`, allow: ["github"], ...params }, { stack });
}

/** Mints, and answers the grant with its token. */
export async function mintToken(client, params) {
  const grant = await mint(client, params);
  return { grant, token: await client.handOver(grant.id, { stack }) };
}
