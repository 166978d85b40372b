import { describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { principal } from "../support/release.js";
import { lacks } from "../support/scratch.js";
import { newTenant } from "../support/tenant.js";

const node = await startNode();

/** What a bash script prints under `txco run`, with `value` in `$GH_TOKEN` and stderr joined to stdout. */
async function printed(value, script) {
  const { name } = await newTenant(node, { secrets: { GITHUB_PAT: value } });
  const run = `run --tenant ${name} --stack release --principal ${principal} --sandbox github --`.split(" ");
  const { code, stdout, stderr } = await node.cli([...run, "bash", "-c", `exec 2>&1; set -eo pipefail; ${script}`]);
  expect({ code, stderr }, stdout).toEqual({ code: 0, stderr: "" });
  return stdout;
}

describe.skipIf(["bash", "jq", "grep", "xxd"].some(lacks))("what real programs print under txco run", () => {
  test.each(["fern'Gate-5582y", `fern's "Gate" $5582 \\é`, "fern'Gate\n\t5582y"])(
    "bash's quoting of %j",
    async (value) => {
      const shown = await printed(value, `printf '%q\\n' "$GH_TOKEN"; declare -p GH_TOKEN; set -x; : "$GH_TOKEN"`);
      expect(shown.replace(/\$?['"]/g, "")).toBe("[REDACTED]\ndeclare -x GH_TOKEN=[REDACTED]\n+ : [REDACTED]\n");
    },
  );

  test("jq's escapes for HTML, URLs, shells, CSV and JSON in JSON", async () => {
    const script = `jq -nr 'env.GH_TOKEN | @html, @uri, @sh, ([.] | @csv), (@json | @json)'`;
    expect(await printed(`fern&Gate<5582>'y" é`, script)).toBe(
      `[REDACTED]\n[REDACTED]\n'[REDACTED]'\n"[REDACTED]"\n"\\"[REDACTED]\\""\n`,
    );
  });

  test("a JSON value through jq keeps its keys and short words", async () => {
    const value = '{"type":"service","private_key":"mW27xQa90bbT4LLz"}';
    expect(await printed(value, `echo "$GH_TOKEN" | jq .; echo "$GH_TOKEN" | jq -r .private_key`)).toBe(
      '{\n  "type": "service",\n  "private_key": "[REDACTED]"\n}\n[REDACTED]\n',
    );
  });

  test("a value through grep --color, with the match inside it", async () => {
    const script = `echo "is $GH_TOKEN." | GREP_COLORS=mt=31 grep --color=always Gate`;
    expect(await printed("fern-Gate-5582y", script)).toBe("is [REDACTED]\x1b[31m\x1b[K\x1b[m\x1b[K.\n");
  });

  test("a value in hex, from xxd and od", async () => {
    const script = `for dump in 'xxd -p' 'xxd -p -u' 'od -An -tx1'; do printf %s "$GH_TOKEN" | $dump; done`;
    expect(await printed("ghp_mW27xQa90bbT4LLzmW27xQa90bbT4LLz0123", script)).toBe(
      "[REDACTED]\n[REDACTED]\n [REDACTED]\n",
    );
  });
});
