// Installs what is missing, then builds dist/. It may import only built-ins, since it runs before the install.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

function run(program, ...args) {
  try {
    execFileSync(program, args, { stdio: ["ignore", process.stderr, process.stderr] });
  } catch {
    console.error(`The build stopped: \`${program} ${args.join(" ")}\` failed.`);
    process.exit(1);
  }
}

if (existsSync("node_modules/.bin/tsc")) {
  await import("./generate-parser.js");
  run("node_modules/.bin/tsc", "--noCheck", "--incremental", "--tsBuildInfoFile", "dist/.tsbuildinfo");
} else {
  // The install ends by running this script again, as `prepare`.
  run("npm", "ci", "--include=dev");
}
