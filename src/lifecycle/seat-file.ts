import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import writeFileAtomic from "write-file-atomic";
import * as z from "zod";
import { TxcoClient } from "../client/client.js";
import { parseBearer } from "../keys/bearer.js";
import { readAdminUrl } from "../system/client-file.js";
import { dataFolder } from "../system/data-folder.js";
import { parseJsonAs } from "../system/parse-json.js";
import { errnoOf, LifecycleError } from "./errors.js";

/** A credential, with the way to the chassis that issued it. */
export const access = z.object({
  url: z.url({ protocol: /^https?$/ }),
  tenant: z.string(),
  ca_file: z.string().optional(),
  /** The chassis's data folder, if the credential was issued on its machine. */
  data: z.string().optional(),
  /** Where an isolated worker connects, in place of the URL. */
  socket: z.string().optional(),
  token: z.string(),
});
export type Access = z.infer<typeof access>;

/** Undefined unless `data` is the folder of a chassis on this machine. */
export function localUrl({ data }: Pick<Access, "data">): string | undefined {
  return data ? readAdminUrl(dataFolder(data)) : undefined;
}

/** It follows a local chassis that restarts on another port. */
export function clientOf({ url, tenant, ca_file, data, socket, token }: Access): TxcoClient {
  return new TxcoClient({
    get url() {
      return localUrl({ data }) ?? url;
    },
    tenant,
    token,
    socketPath: socket,
    ca: ca_file && readFileSync(ca_file),
  });
}

function parseSeat(text: string): Access | undefined {
  const seat = parseJsonAs(access, text);
  return seat !== undefined && parseBearer(seat.token)?.label === "seat" ? seat : undefined;
}

/** Undefined if the file is missing or empty. */
export function readSeatFile(path: string): Access | undefined {
  let text: string;
  try {
    text = readFileSync(path, "utf8").trim();
  } catch (error) {
    if (errnoOf(error) === "ENOENT") return undefined;
    throw new LifecycleError("no_seat", `the seat file ${path} cannot be read (${errnoOf(error)})`, 2);
  }
  if (text === "") return undefined;
  const seat = parseSeat(text);
  if (seat === undefined) throw new LifecycleError("no_seat", `${path} is not a seat file; name another file`, 2);
  return seat;
}

export function writeSeatFile(path: string, seat: Access): void {
  writeFileAtomic.sync(path, `${JSON.stringify(seat)}\n`, { mode: 0o600 });
}

export function seatIdOf({ token }: Access): string {
  return parseBearer(token)?.id ?? "";
}

/** The controller's capability for one spawn. It is derived, so there is nothing more to store, copy or lose. */
export function controlCapability({ token }: Access, spawn: string): string {
  return createHmac("sha256", token).update(`control ${spawn}`).digest("base64url");
}
