import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { scratch } from "../support/scratch.js";

const root = fileURLToPath(new URL("../..", import.meta.url));

test("the bytecode of txco run is for one Node and platform, and any other starts without it", () => {
  const built = readdirSync(join(root, "dist/bundle")).filter((file) => file.endsWith(".cache"));
  expect(built).toEqual([`run.${process.version}-${process.platform}-${process.arch}.cache`]);

  const install = scratch();
  const bundle = join(install, "dist/bundle");
  mkdirSync(bundle, { recursive: true });
  for (const name of ["package.json", "node_modules"]) symlinkSync(join(root, name), join(install, name));
  for (const file of ["run.cjs", "run.body.js"]) copyFileSync(join(root, "dist/bundle", file), join(bundle, file));
  const help = execFileSync(process.execPath, [join(bundle, "run.cjs"), "run", "--help"], { encoding: "utf8" });
  expect(help).toContain("Usage: txco run");
});
