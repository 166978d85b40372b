import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { atEnd } from "./clean-up.js";

/** A new folder that holds `files` (path to content), removed when the test file ends. */
export function scratch(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "txco-test-"));
  atEnd(() => rmSync(folder, { recursive: true, force: true }));
  writeFiles(folder, files);
  return folder;
}

export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

/** For `describe.skipIf`: a missing program skips its suite on a user's machine, and fails under CI. */
export function lacks(program) {
  const missing = spawnSync("sh", ["-c", 'command -v "$0"', program]).status !== 0;
  if (missing && process.env.CI === "true") throw new Error(`${program} is not installed, and CI needs it`);
  if (missing) console.warn(`Skipping the suites that need ${program}: it is not installed.`);
  return missing;
}
