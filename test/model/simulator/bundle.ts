import { join } from "node:path";
import { buildSync } from "esbuild";

/** A simulation makes much short-lived garbage, and collecting it on other threads only adds work. */
const nodeFlags = ["--min-semi-space-size=64", "--max-semi-space-size=64", "--single-threaded-gc"];

/**
 * Builds the simulator of the project at `root` as one file, which starts and runs faster than its sources do.
 * `args` make Node run it.
 */
export function bundleSimulator(root: string) {
  // The product finds its package two folders up, and several runs may share one project.
  const file = join(root, ".cache", "simulator", `${process.pid}.mjs`);
  buildSync({
    absWorkingDir: root,
    entryPoints: ["test/model/simulator/program.ts"],
    outfile: file,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    target: "node20",
    logLevel: "error",
  });
  return { file, args: [...nodeFlags, file] };
}
