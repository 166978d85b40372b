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

// When it installs a git URL globally, npm links its temporary clone into place, and then deletes the clone.
if (process.env._PACOTE_NO_PREPARE_ && process.env.npm_config_global) {
  console.error(
    "npm cannot build a git URL during a global install. Run: npm install --global ./$(npm pack --silent URL)",
  );
  process.exit(1);
}

if (existsSync("node_modules/.bin/tsc")) {
  await import("./generate-parser.js");
  run("node_modules/.bin/tsc", "--noCheck", "--incremental", "--tsBuildInfoFile", "dist/.tsbuildinfo");
  await import("./bundle.js");
} else {
  // The install ends by running this script again, as `prepare`. Under `npm install --global .` it must stay local.
  run("npm", "ci", "--include=dev", "--global=false");
}
