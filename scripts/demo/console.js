import { fileURLToPath } from "node:url";
import { say } from "./shell.js";

const generator = fileURLToPath(new URL("../history/generate.js", import.meta.url));

/** Serves the generated history until the server is stopped. */
export async function consoleDemo(shell) {
  say("Writing 90 days of a made-up company's history.");
  await shell.run(`node '${generator.replaceAll("'", "'\\''")}' "$TXCO_DATA"`, { quiet: true });
  const server = shell.start("txco serve --admin-addr 127.0.0.1:0 --web-addr 127.0.0.1:0 --log-level warn");
  await server.firstLine;
  await shell.run("txco ledger verify");
  say("For another browser, or once the link below has expired, sign in with this auditor's credential.");
  await shell.run("txco auth token create --role auditor --label demo");
  say("Open this link. A pull request's build leaked a token four days ago: start from the refusals.");
  await shell.run("txco console");
  say("The console is running. Ctrl-C stops it and removes its data.");
  await server.finish();
}
