import { posix } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compileStack } from "../../src/stacks/index.js";
import { allows, decodedPath } from "../../src/stacks/network/allow-list.js";

const compiled = (text) => compileStack("s", { "SANDBOXES/a.yaml": text });
const api = (...lines) => `network:\n  https://api.example.test:\n${lines.map((line) => `    ${line}\n`).join("")}`;
const keyed = (...lines) => api("secret: KEY", "allow: [GET /]", ...lines);
const allowing = (entry) => api("secret: KEY", `allow: ["${entry}"]`);

describe("a sandbox's network", () => {
  test("is enough for a sandbox, has its defaults, and takes an origin as people write one", () => {
    const { stack, problems } = compiled(`network:
  HTTPS://API.Example.test:443/:
    secret: secret:GITHUB_PAT
    allow: [" GET   /repos/acme/* "]
    placeholder: GH_TOKEN
  https://git.example.test: {secret: GITHUB_PAT, basic: x-access-token, allow: [ANY /*], placeholder: GH_TOKEN}
  http://127.0.0.1:8080:
`);
    expect(problems).toEqual([]);
    const sent = { secret: "GITHUB_PAT", header: "authorization", encodedSlashes: false };
    expect(stack.sandboxes.get("a")).toMatchObject({
      uses: ["GITHUB_PAT"],
      network: [
        {
          origin: "https://api.example.test",
          injection: { ...sent, format: "Bearer {}", allow: ["GET /repos/acme/*"] },
        },
        { origin: "https://git.example.test", injection: { ...sent, format: "Basic {}", basic: "x-access-token" } },
        { origin: "http://127.0.0.1:8080", injection: undefined },
      ],
    });
  });

  test.each([
    ["nothing in it", "network: {}", "gives nothing"],
    ["a list", "network: [https://a.test]", "must hold indented origins"],
    ["a bare host", "network:\n  api.example.test: {}", "an origin with its scheme"],
    ["a path in an origin", "network:\n  https://a.test/v1: {}", "write https://a.test, and list paths in allow"],
    ["a wildcard host", "network:\n  https://*.a.test: {}", "one exact host"],
    ["plain http", "network:\n  http://a.test: {}", "http:// is for loopback only"],
    ["a name that only begins like loopback", "network:\n  http://127.0.0.1.a.test: {}", "for loopback only"],
    ["one origin twice", "network:\n  https://a.test: {}\n  https://a.test:443: {}", "is repeated"],
    ["a secret and no allow", api("secret: KEY"), "secret needs allow"],
    ["an empty allow", api("secret: KEY", "allow: []"), "at least one request"],
    ["allow and no secret", api("allow: [GET /]"), "allow needs a secret"],
    ["an unknown key", keyed("headers: X-Key"), "the keys here are secret, header"],
    ["a format with no mark", keyed("format: Bearer"), "one {} for the secret"],
    ["a format that YAML takes for a mapping", keyed("format: {}"), "in quotes"],
    ["a format with a line break", keyed('format: "{}\\r\\nX: y"'), "printable ASCII"],
    ["basic beside format", keyed("basic: me", 'format: "{}"'), "in place of format"],
    ["a header that frames the request", keyed("header: Host"), "HTTP itself needs"],
    ["a path for a CA", keyed("ca: certs/ca.pem"), "text of a PEM certificate"],
    ["an entry with no method", allowing("/repos/*"), "a method and a path"],
    ["a method in lower case", allowing("get /repos"), "in capitals"],
    ["TRACE", allowing("TRACE /*"), "never sent"],
    ["a star inside a path", allowing("GET /repos/*/issues"), "only at its end"],
    ["a query", allowing("GET /search?q=a"), "no query"],
    ["a dot segment", allowing("GET /a/../b"), "no . or .. segment"],
    ["a variable of the chassis", keyed("base_url: TXCO_URL"), "starts with TXCO_"],
    ["a variable that env sets", `env: {A: secret:A}\n${keyed("placeholder: A")}`, "sets A, which is set already"],
    [
      "too many origins",
      `network:\n${Array.from({ length: 33 }, (_, n) => `  https://h${n}.test: {}\n`).join("")}`,
      "at most 32",
    ],
  ])("with %s is refused", (_form, text, expected) => {
    const { stack, problems } = compiled(text);
    expect(problems.map(({ message }) => message).join("\n")).toContain(expected);
    expect(stack.sandboxes.size).toBe(0);
  });

  test.each([
    api("secret: ghp_pasted-0123456789", "allow: [GET /]"),
    "network:\n  https://me:pasted-0123456789@a.test: {}",
  ])("does not quote a pasted secret", (text) => {
    const { problems } = compiled(text);
    expect(problems).toHaveLength(1);
    expect(JSON.stringify(problems)).not.toContain("0123456789");
  });
});

test("a path that passes stays under its entry, however a server reads it", () => {
  const pieces = [
    "/",
    "/",
    ".",
    "..",
    "a",
    "%2e",
    "%2E",
    "%2f",
    "%5c",
    "\\",
    ";",
    "%25",
    "2e",
    "2f",
    "%3b",
    "%20",
    "%EF%BC%8E",
  ];
  const decode = (path) =>
    path.replace(/%([0-7][0-9a-f])/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  const resolve = (path) => posix.normalize(path.replaceAll("\\", "/").replace(/;[^/]*/g, ""));
  let passed = 0;
  const staysUnder = (tail, encodedSlashes) => {
    const path = `/acme/${tail.join("")}`;
    if (decodedPath(path, encodedSlashes) === undefined || !allows("GET /acme/*", "GET", path)) return;
    passed += 1;
    for (const reading of [path, decode(path), decode(decode(path)), decodeURIComponent(path).normalize("NFKC")]) {
      expect(resolve(reading)).toMatch(/^\/acme\//);
      expect(new URL(reading, "https://a.test").href).toMatch(/^https:\/\/a\.test\/acme\//);
    }
  };
  fc.assert(fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 6 }), fc.boolean(), staysUnder), {
    seed: 14,
    numRuns: 5000,
  });
  expect(passed).toBeGreaterThan(1000);
});
