import { chmodSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { quote } from "../sandbox-cli/shell.js";
import { packageFile } from "./package-file.js";

const entry = fileURLToPath(packageFile("bin/txco"));

/** Writes a `txco` that runs this install with this Node under any PATH. Returns the value for `TXCO_BIN`. */
export function writeLauncherShim(privateDir: string): string {
  const path = resolve(privateDir, "txco");
  // A second shell would not see the variables that this one dropped.
  const lines = [`export TXCO_NODE=${quote(process.execPath)}`, `TXCO__ENTRY=${quote(entry)}`, '. "$TXCO__ENTRY"'];
  writeFileSync(path, `#!/bin/sh\n${lines.join("\n")}\n`);
  chmodSync(path, 0o700);
  return path;
}
