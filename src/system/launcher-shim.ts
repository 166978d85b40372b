import { chmodSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { quote } from "../sandbox-cli/shell.js";
import { packageFile } from "./package-file.js";

const entry = fileURLToPath(packageFile("bin/txco"));

/** Writes a `txco` that runs this install with this Node under any PATH. Returns the value for `TXCO_BIN`. */
export function writeLauncherShim(privateDir: string): string {
  const path = resolve(privateDir, "txco");
  writeFileSync(path, `#!/bin/sh\nexport TXCO_NODE=${quote(process.execPath)}\nexec /bin/sh ${quote(entry)} "$@"\n`);
  chmodSync(path, 0o700);
  return path;
}
