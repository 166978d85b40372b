import { hash } from "node:crypto";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { Settings } from "../../runtime/settings.js";

/** Where the grant socket is, if it is on. The default differs for each data folder, so nodes can share a machine. */
export function grantSocketPath(
  { grant, grantSocket }: Pick<Settings, "grant" | "grantSocket">,
  dataFolder: string,
): string | undefined {
  if (!grant) return undefined;
  return resolve(grantSocket ?? join(tmpdir(), `txco-${hash("sha256", dataFolder).slice(0, 12)}`, "grant.sock"));
}
