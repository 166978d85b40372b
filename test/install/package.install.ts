// These install the dependencies from the registry, so they are apart from `npm test`: run `npm run test:install`.
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { start } from "../support/processes.js";
import { followQuickStart } from "../support/quick-start.js";
import { scratch } from "../support/scratch.js";

const checkout = fileURLToPath(new URL("../..", import.meta.url));

async function run(program, args, cwd) {
  // Where SQLite has no prebuilt binary, optimizing it would take most of the time.
  const { code, stdout, stderr } = await start(program, args, { cwd, env: { CFLAGS: "-O0", CXXFLAGS: "-O0" } }).ended;
  expect(code, stderr).toBe(0);
  return stdout.trim();
}

test("the packed package, installed globally, runs the quick start, serves the console and exports its client", async () => {
  const [prefix, folder] = [scratch(), scratch()];
  const packed = await run("npm", ["pack", "--silent", "--pack-destination", folder], checkout);
  await run("npm", ["install", "--global", "--prefer-offline", "--prefix", prefix, `./${packed}`], folder);
  const clientFile = join(await followQuickStart(join(prefix, "bin")), "client.json");

  const page = await fetch(`${JSON.parse(readFileSync(clientFile, "utf8")).url}/console`);
  expect(await page.text()).toContain("<script");

  const project = scratch({
    "use.mts": `
      import { readFileSync } from "node:fs";
      import { type LedgerEvent, TxcoClient } from "txco-ledger";
      const client = new TxcoClient(JSON.parse(readFileSync(process.argv[2], "utf8")));
      const opened: LedgerEvent<"SandboxOpened">["type"] = "SandboxOpened";
      // @ts-expect-error A secret has no value to read.
      (await client.call("secret/show", { name: "GITHUB_PAT" })).value;
      console.log((await client.call("audit/trace", { type: opened })).count);`,
  });
  mkdirSync(join(project, "node_modules"));
  symlinkSync(join(prefix, "lib/node_modules/txco-ledger"), join(project, "node_modules/txco-ledger"));
  const nodeTypes = ["--types", "node", "--typeRoots", join(checkout, "node_modules/@types")];
  const strictly = ["--strict", "--skipLibCheck", "--module", "nodenext", ...nodeTypes];
  await run(join(checkout, "node_modules/.bin/tsc"), [...strictly, "use.mts"], project);
  expect(await run(process.execPath, ["use.mjs", clientFile], project)).toBe("1");
});

test("an install from a git URL runs the quick start", async () => {
  const project = scratch({ "package.json": "{}" });
  await run("npm", ["install", "--prefer-offline", `git+${pathToFileURL(checkout)}`], project);
  await followQuickStart(join(project, "node_modules/.bin"));
});
