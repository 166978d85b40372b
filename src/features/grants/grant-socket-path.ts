import { hash } from "node:crypto";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { Chassis } from "../../runtime/chassis.js";

/** Where the grant socket is, if it is on. The default differs for each data folder, so nodes can share a machine. */
export function grantSocketPath({ settings, storage }: Chassis): string | undefined {
  if (!settings.grant) return undefined;
  const folder = `txco-${hash("sha256", storage.folder.root).slice(0, 12)}`;
  return resolve(settings.grantSocket ?? join(tmpdir(), folder, "grant.sock"));
}
