import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compileStack, formatProblem } from "../../src/stacks/index.ts";

const github = "description: pushes\nenv:\n  b: secret:PAT\n  GH_TOKEN: secret:PAT # why\ncapabilities: [crm.lookup]\n";
const pasted = "ghp_Zq81hunter2";
const report = (files) => compileStack("s", files).problems.map(formatProblem).join("\n");
const sandboxReport = (text) => report({ "SANDBOXES/a.yaml": text });
const lines = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join("");

describe("a sandbox file", () => {
  test.each([
    ["clean", "github.yaml", github],
    ["named .yml", "github.yml", github],
    ["with a BOM and CRLF", "github.yaml", `\ufeff${github.replaceAll("\n", "\r\n")}`],
    ["with no-break spaces", "github.yaml", github.replaceAll(" ", "\u00a0")],
    ["between document markers", "github.yaml", `---\n${github}---\n`],
    ["with an alias", "github.yaml", "env: {b: &p secret:PAT, GH_TOKEN: *p}\ncapabilities:\n- crm.lookup"],
  ])("%s gives its variables in byte order", (_form, file, text) => {
    const { stack, problems } = compileStack("s", { [`SANDBOXES/${file}`]: text });
    expect(problems).toEqual([]);
    expect(stack.sandboxes.get("github")).toEqual({
      name: "github",
      env: [
        { variable: "GH_TOKEN", secret: "PAT" },
        { variable: "b", secret: "PAT" },
      ],
      capabilities: ["crm.lookup"],
    });
  });

  test.each([
    ["an unknown key", "env: {A: secret:A}\nvolumes: []", "2:1: error: volumes is not allowed"],
    ["a repeated variable", "env:\n  A: secret:A\n  A: secret:B", "3:3: error: A is repeated"],
    ["a repeated capability", "capabilities:\n  - a.b\n  - a.b", "3:5: error: item 2 is repeated"],
    ["an invalid capability", "capabilities: [Crm]", "1:16: error: item 1 must be 1 to 8"],
    ["a TXCO_ variable", "env:\n  TXCO_RUN: secret:A", "2:3: error: TXCO_RUN is a name that starts with TXCO_"],
    ["a shell's variable", "env:\n  IFS: secret:A", "2:3: error: IFS is a name that shells keep"],
    ["an invalid variable", "env:\n  my-token: secret:A", "2:3: error: my-token is a name that must be"],
    ["__proto__", "env:\n  A: secret:A\n  __proto__: secret:A", "3:3: error: __proto__"],
    ["a space after secret:", "env:\n  A: secret: A", "with no space"],
    ["an unclosed quote", "env:\n  A: 'secret:A\n\n\n", "2:6: error: a closing quote"],
    ["a tab", "env:\n\tA: secret:A", "2:1: error: YAML is indented with spaces"],
    ["nothing", "# soon\n", "gives nothing"],
    ["empty keys", "env:\ncapabilities: []", "gives nothing"],
    ["a second document", "env: {A: secret:A}\n---\nenv: {B: secret:B}", "2:1: error: a file holds one YAML document"],
    ["33 variables", `env:\n${lines(33, (n) => `  V${n}: secret:A\n`)}`, "at most 32"],
    ["33 capabilities", `capabilities:\n${lines(33, (n) => `- c${n}\n`)}`, "at most 32"],
    ["a description of 258 bytes", `description: ${"é".repeat(129)}\nenv: {A: secret:A}`, "at most 256 bytes"],
    [
      "an alias bomb",
      `k0: &k0 [x, x]\n${lines(20, (n) => `k${n + 1}: &k${n + 1} [*k${n}, *k${n}, *k${n}]\n`)}`,
      "expands too far",
    ],
    ["an alias to itself", "env: &e {A: *e}", "A must be secret:NAME"],
    ["deep nesting", `env: ${"[".repeat(100_000)}`, "nests over the limit"],
    ["deep nesting of empty keys", ": ".repeat(9000), "nests over the limit"],
    ["65 aliases", `env: [&a x${", *a".repeat(65)}]`, "limit of 64 aliases"],
    ["a Markdown fence", `\`\`\`yaml\n${github}\`\`\``, "Markdown fence"],
    ["endless keys", lines(20_000, (n) => `k${n}: 1\n`), "YAML tokens"],
    ["more than 256 KiB", `#${"x".repeat(262_144)}`, "over the limit of 262144 bytes"],
  ])("with %s is refused", (_form, text, expected) => {
    expect(sandboxReport(text)).toContain(expected);
    expect(compileStack("s", { "SANDBOXES/a.yaml": text }).stack.sandboxes.size).toBe(0);
  });

  test.each([
    "env:\n  A: %",
    "env:\n  A: secret:%!",
    "env:\n  A:%",
    "env: {A:%}",
    "env:\n  A=%: x",
    "env:\n  - A=%",
    "env:\n  %:",
    "env:\n  A: *%",
    "env:\n  A: !% x",
    'env:\n  A: "%\\q',
    "env:\n  A: |%",
    "%: 1\n%: 2",
    "%",
    "capabilities: [%]",
  ])("an error in %j never quotes what was pasted", (form) => {
    expect(sandboxReport(form.replaceAll("%", pasted))).toMatch(/^s\/SANDBOXES\/a\.yaml:\d+:\d+: error: /);
    expect(sandboxReport(form.replaceAll("%", pasted))).not.toContain("hunter2");
  });

  test("is named by the sandbox grammar, once", () => {
    expect(report({ "SANDBOXES/GitHub.yaml": github })).toContain("must be a lowercase letter");
    expect(report({ "SANDBOXES/a.yaml": github, "SANDBOXES/a.yml": github })).toBe(
      "s/SANDBOXES/a.yml:1:1: error: SANDBOXES/a.yaml already declares this sandbox; keep one of the two",
    );
  });

  test("of any text gives a sandbox or a located error", () => {
    const pieces = fc.constantFrom(
      "env",
      "A",
      "secret:A",
      ": ",
      "\n",
      "  ",
      "&a ",
      "*a",
      "? ",
      "<<",
      "!!set ",
      "---",
      ..."[]{},-'\"|%#",
    );
    fc.assert(
      fc.property(fc.array(pieces, { maxLength: 14 }), (parts) => {
        const { stack, problems } = compileStack("s", { "SANDBOXES/a.yaml": parts.join("") });
        expect(stack.sandboxes.size).toBe(problems.length === 0 ? 1 : 0);
        expect(problems.every(({ line, column }) => line >= 1 && column >= 1)).toBe(true);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});

describe("a capability file", () => {
  const capability = (text) => compileStack("s", { "CAPS/crm.lookup.yaml": text }).stack.capabilities.get("crm.lookup");

  test("takes numbers in quotes", () => {
    expect(capability('entry: "0100"\ntimeout: "500"')).toMatchObject({ entry: 100, timeoutMs: 500 });
  });

  test("may be empty", () => {
    expect(capability("")).toStrictEqual({ name: "crm.lookup", input: {} });
  });

  test("gives its description, input, timeout and entry", () => {
    const text =
      "description: finds\ninput:\n  email: {description: whose, required: true}\n  page:\ntimeout: 500\nentry: 0100";
    expect(capability(text)).toStrictEqual({
      name: "crm.lookup",
      description: "finds",
      input: { email: { description: "whose", required: true }, page: {} },
      timeoutMs: 500,
      entry: 100,
    });
  });

  test.each([
    ["outputs: x", "1:1: error: outputs is not allowed"],
    ["output: [x]", "1:1: error: output must be text"],
    ["input:\n  a: {type: string}", "2:7: error: type is not allowed"],
    ["input:\n  a: {required: maybe}", "required must be true or false"],
    ["timeout: 5s", "timeout must be a whole number of milliseconds"],
    ["entry: -1", "entry must be the number of a scope"],
  ])("%j is refused", (text, expected) => {
    expect(report({ "CAPS/a.yaml": text })).toContain(expected);
  });
});
