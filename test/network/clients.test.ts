import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { newAuthority } from "../support/certificates.js";
import { manualClock, startNode, startProcess } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { gitBackend, gitRepositories, listening, startNamingProxy, startOrigin } from "../support/origin.js";
import { principal } from "../support/release.js";
import { lacks, scratch, writeFiles } from "../support/scratch.js";
import { key, keyed, networkTenant } from "./support.js";

describe.skipIf(["openssl", "curl", "git"].some(lacks))("unmodified clients under txco run", async () => {
  const answer = async (request, response) => {
    const { method, url, headers } = request;
    if (url === "/moved") return response.writeHead(302, { location: "/repos/acme/new" }).end();
    const known = headers.authorization === `Bearer ${key}`;
    response.writeHead(200, { "content-type": "application/json" });
    response.end(`${JSON.stringify({ known, method, url, body: await text(request) })}\n`);
  };
  const authority = newAuthority();
  const repositories = gitRepositories("acme/site.git", "other/private.git");
  const api = await startOrigin(answer, { host: "api.forge.test", authority });
  const forge = await startOrigin(gitBackend(repositories, "x-access-token", key), { host: "forge.test", authority });
  const mirror = await startOrigin(answer, { host: "mirror.test", authority });
  const elsewhere = await startOrigin(answer, { host: "elsewhere.test", authority });
  const plain = `http://127.0.0.1:${await listening(createServer(answer))}`;
  const chassisProxy = await startNamingProxy({ "api.forge.test:443": api.port, "forge.test:443": forge.port });
  const callerProxy = await startNamingProxy({ "mirror.test:443": mirror.port, "elsewhere.test:443": elsewhere.port });
  const through = ({ url }) => ({ https_proxy: url, http_proxy: url, no_proxy: "", NO_PROXY: "" });

  // The chassis trusts the origins' authority as an admin would have it do, for every sandbox.
  const env = { ...through(chassisProxy), NODE_EXTRA_CA_CERTS: authority.cert };
  const node = await startProcess({ env, flags: ["--allow-local-workspace"] });
  const allow = ["GET /repos/acme/*", "POST /repos/acme/site/issues", "GET /moved"];
  const network = {
    [api.origin]: keyed({}, { allow, placeholder: "GH_ENTERPRISE_TOKEN", base_url: "API_URL" }),
    [forge.origin]: keyed({}, { basic: "x-access-token", allow: ["ANY /acme/site.git/*"] }),
    [mirror.origin]: { base_url: "MIRROR_URL", base_path: "/simple" },
  };
  const command = `WHEN @src == "dispatch" EXEC "txco://delegate/mint" WITH principal = "${principal}", run = "job", allow = ["api", "tuned"], workspace = "build"`;
  const exec = `WHEN ._delegate.id != null EXEC "workspace://build/exec" WITH grant = ._delegate.id, sandbox = "tuned", into = "ran", command = "echo $API_URL; curl -sS https://api.forge.test/repos/acme/site; echo $NODE_OPTIONS"`;
  const tenant = await networkTenant(
    node,
    {
      api: network,
      local: { [plain]: keyed({}, { base_url: "LOCAL_URL" }) },
      gh: { [api.origin]: keyed({}, { allow: ["GET /api/v3/repos/acme/*"], placeholder: "GH_ENTERPRISE_TOKEN" }) },
    },
    {
      files: {
        "100/mint.txcl": command,
        "200/exec.txcl": exec,
        "SANDBOXES/tuned.yaml": "values:\n  NODE_OPTIONS: --title=tuned\n",
      },
    },
  );

  function start(script, { flags = "--sandbox api", files, env, at = { node, tenant } } = {}) {
    const cwd = scratch(files);
    const args = `run --tenant ${at.tenant.name} --stack release --principal ${principal} ${flags} --`.split(" ");
    const trust = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"].map((name) => [name, authority.cert]);
    const caller = { HOME: cwd, ...through(callerProxy), ...Object.fromEntries(trust), ...env };
    return { cwd, ...at.node.startCli([...args, "sh", "-ec", script], { cwd, env: caller }) };
  }
  async function lines(script, options) {
    const { code, stdout, stderr } = await start(script, options).ended;
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    return stdout
      .trim()
      .split("\n")
      .map((line) => (line.startsWith("{") ? JSON.parse(line) : line));
  }
  const got = (url, more) => ({ known: true, method: "GET", url, body: "", ...more });

  test("curl is decided request by request, by proxy and by base URL, until its budget is spent", async () => {
    const script = `curl -sS 'https://api.forge.test/repos/acme/site?page=2'
      curl -sS -H "Authorization: Bearer $GH_ENTERPRISE_TOKEN" -d title=hi "$API_URL/repos/acme/site/issues"
      status() { curl -sS -o /dev/null -w '%{http_code} %header{txco-rid}\\n' "$@"; }
      status -X DELETE https://api.forge.test/repos/acme/site
      status --path-as-is "$API_URL/repos/acme/../other/x"
      curl -sSL "$API_URL/moved"
      status https://api.forge.test/repos/acme/site`;
    const refused = expect.stringMatching(/^403 rid_\w+$/);
    expect(await lines(script, { flags: "--sandbox api --budget 4" })).toEqual([
      got("/repos/acme/site?page=2"),
      got("/repos/acme/site/issues", { method: "POST", body: "title=hi" }),
      refused,
      refused,
      got("/repos/acme/new"),
      refused,
    ]);
  });

  test("git clones and pushes with a token that it never holds, and only where the list allows", async () => {
    const script = `git clone -q https://forge.test/acme/site.git && cd site
      head -c 3000000 /dev/urandom > large.bin && git add .
      git -c user.name=Agent -c user.email=agent@example.com commit -qm 'Add a large file' && git push -q origin main
      git clone -q https://forge.test/other/private.git 2>&1 | grep -o 'error: 403'
      env > ../environment; cp -r "$(dirname "$SSL_CERT_FILE")" ../gateway; echo "$SSL_CERT_FILE"`;
    const work = start(script);
    const { code, stdout, stderr } = await work.ended;
    expect({ code, stderr, stdout }).toEqual({ code: 0, stderr: "", stdout: expect.stringMatching(/^error: 403\n/) });
    const log = execFileSync("git", ["log", "--format=%s", "main"], { cwd: join(repositories, "acme/site.git") });
    expect(log.toString()).toBe("Add a large file\nfirst\n");

    const scanner = new LeakScanner();
    scanner.watch("the key", key);
    expect([...scanner.findInFolder(work.cwd), ...scanner.findIn("the log", node.process.printed)]).toEqual([]);
    expect(readFileSync(join(work.cwd, "gateway/ca.pem"), "utf8")).not.toContain("PRIVATE KEY");
    expect(existsSync(dirname(stdout.trim().split("\n").at(-1)))).toBe(false);
  });

  test.skipIf(lacks("gh"))("gh takes the placeholder for a token, and prints why it was refused", async () => {
    const script = `gh api repos/acme/site; gh api repos/other/site 2>&1 >/dev/null || true`;
    const env = { GH_HOST: "api.forge.test", GH_NO_UPDATE_NOTIFIER: "1" };
    expect(await lines(script, { flags: "--sandbox gh", env })).toEqual([
      got("/api/v3/repos/acme/site"),
      expect.stringMatching(/^gh: txco: refused; see why with: txco audit explain rid_\w+ \(HTTP 403\)$/),
    ]);
  });

  test.skipIf(lacks("python3"))("Python accepts the run's certificates under strict verification", async () => {
    const program = `import ssl, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen("https://api.forge.test/repos/acme/site/issues", b"a=1", context=context).read().decode())`;
    expect(await lines("python3 main.py", { files: { "main.py": program } })).toEqual([
      got("/repos/acme/site/issues", { method: "POST", body: "a=1" }),
    ]);
  });

  test("Node's fetch and https go through, though they know nothing of proxies", async () => {
    const program = `import https from "node:https";
      import { text } from "node:stream/consumers";
      const show = (body) => console.log(body.trim());
      for (const url of ["https://api.forge.test/repos/acme/a", process.env.API_URL + "/repos/acme/b", "https://mirror.test/c", "${plain}/d"])
        show(await (await fetch(url)).text());
      const agent = new https.Agent({ keepAlive: true });
      show(await text(await new Promise((resolve) => https.get("https://api.forge.test/repos/acme/e", { agent }, resolve))));`;
    expect(
      await lines("node --no-warnings main.mjs", {
        flags: "--sandbox api --allow local",
        files: { "main.mjs": program },
      }),
    ).toEqual([
      got("/repos/acme/a"),
      got("/repos/acme/b"),
      got("/c", { known: false }),
      got("/d"),
      got("/repos/acme/e"),
    ]);
  });

  test.each([
    ["txco run", "--sandbox local,tuned", ""],
    ["txco sandbox", "--allow local,tuned", '"$TXCO_BIN" sandbox tuned --'],
  ])("Node goes through with the NODE_OPTIONS of a sandbox that %s opens", async (_, flags, opener) => {
    const program = `console.log(process.title, (await (await fetch(process.argv[2])).json()).known)`;
    // The origin is on loopback, so a Node that loses its way asks nobody else.
    const script = `${opener} node --no-warnings main.mjs ${plain}/a`;
    const options = { flags, files: { "main.mjs": program } };
    expect(await lines(script, options)).toEqual(["tuned true"]);
  });

  test("origins with no secret, and undeclared ones, go untouched through the caller's own proxy, for nothing", async () => {
    const untouched = `curl -sS --cacert ${authority.cert}`;
    const script = `${untouched} https://mirror.test/a; ${untouched} https://elsewhere.test/b; curl -sS "$MIRROR_URL/c"
      curl -sS https://api.forge.test/repos/acme/site`;
    expect(await lines(script, { flags: "--sandbox api --budget 1" })).toEqual([
      ...["/a", "/b", "/simple/c"].map((url) => got(url, { known: false })),
      got("/repos/acme/site"),
    ]);
    expect(new Set(callerProxy.asked)).toEqual(new Set(["mirror.test:443", "elsewhere.test:443"]));
  });

  test("an http origin on loopback gets its secret too, and the addresses' key is masked", async () => {
    const script = `curl -sS ${plain}/a; curl -sS "$LOCAL_URL/b"; echo "$HTTPS_PROXY"; echo "$LOCAL_URL"`;
    expect(await lines(script, { flags: "--sandbox local" })).toEqual([
      got("/a"),
      got("/b"),
      expect.stringMatching(/^http:\/\/txco:\[REDACTED]@127\.0\.0\.1:\d+$/),
      expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+\/\[REDACTED]\/0$/),
    ]);
  });

  test("requests go on through renewals, uploads included", async () => {
    const script = `head -c 100000 /dev/zero > upload
      until [ -e stop ]; do curl -sSf -o /dev/null --data-binary @upload "$LOCAL_URL/"; done`;
    // Its clock stands still, so that a renewal which comes late does not find its grant expired.
    const still = await startNode({ clock: manualClock() });
    const local = { [plain]: keyed({}, { base_url: "LOCAL_URL" }) };
    const at = { node: still, tenant: await networkTenant(still, { local }) };
    const work = start(script, { flags: "--sandbox local --ttl 3 --renew --budget 1000", at });
    const generations = async () => (await at.tenant.call("delegate/list")).items;
    await expect
      .poll(async () => (await generations()).filter(({ spent }) => spent.calls > 0).length, { timeout: 30_000 })
      .toBeGreaterThan(1);
    writeFiles(work.cwd, { stop: "" });
    expect(await work.ended).toMatchObject({ code: 0, stderr: "" });
  });

  test("a program that holds the run token asks the grant socket, which reaches nothing undeclared", async () => {
    const link = new URL("../../dist/proxy/chassis-link.js", import.meta.url);
    const program = `import { text } from "node:stream/consumers";
      import { listOrigins, requestThroughNetwork } from "${link}";
      const endpoint = { url: "http://localhost", socketPath: process.env.TXCO_GRANT_SOCK };
      const token = process.env.TXCO_RUN_GRANT;
      console.log((await listOrigins(endpoint, token)).map(({ origin }) => origin).join(" "));
      for (const url of ["https://api.forge.test/repos/acme/a", "https://mirror.test/b", "https://elsewhere.test/c"]) {
        const { status, body } = await requestThroughNetwork(endpoint, token, { url });
        console.log(status === 200 ? (Buffer.isBuffer(body) ? body.toString() : await text(body)).trim() : status);
      }
      console.log((await requestThroughNetwork(endpoint, "another", { url: "https://mirror.test/" })).status);`;
    expect(await lines("node main.mjs", { files: { "main.mjs": program } })).toEqual([
      "https://api.forge.test https://forge.test https://mirror.test",
      got("/repos/acme/a"),
      got("/b", { known: false }),
      "403",
      "403",
    ]);
  });

  test("a rule's command has its grant's network", async () => {
    const output = await tenant.call("stack/dispatch", { input: {} });
    const [baseUrl, answered, nodeOptions] = output.ran.stdout.split("\n");
    expect(nodeOptions).toMatch(/^--require .* --title=tuned$/);
    expect(baseUrl).toMatch(/\/\[REDACTED]\/0$/);
    expect(JSON.parse(answered)).toEqual(got("/repos/acme/site"));
  });
});
