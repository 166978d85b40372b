import { resolve } from "node:path";
import type { TxcoClient } from "../../client/client.js";
import { Host } from "../../lifecycle/host.js";
import { type Access, clientOf, localUrl, readSeatFile } from "../../lifecycle/seat-file.js";
import { dataFolder } from "../../system/data-folder.js";
import { requireChassisUrl } from "../credentials/chassis-url.js";
import { usageError } from "../io/errors.js";
import type { Session } from "../session.js";

/** For when the chassis has moved since a credential was written down. */
export function relocated(access: Access): Access {
  const { TXCO_URL, TXCO_CA_FILE } = process.env;
  if (TXCO_URL) requireChassisUrl(TXCO_URL);
  const local = localUrl(access);
  const url = TXCO_URL || local || access.url;
  const ca_file = TXCO_CA_FILE ? resolve(TXCO_CA_FILE) : access.ca_file;
  return { ...access, url, ca_file, data: url === local ? access.data : undefined };
}

export function currentSeat(): Access {
  const { TXCO_SEAT: path } = process.env;
  const joining = "txco agent join TEAM NAME --seat-out FILE";
  if (!path) throw usageError(`this acts as an agent; set TXCO_SEAT to the file that \`${joining}\` wrote`);
  // The message must not repeat a token that was put there in place of a path.
  if (path.includes("txco_seat_")) throw usageError("TXCO_SEAT must be the path of a seat file, and not its content");
  const seat = readSeatFile(path);
  if (seat === undefined) throw usageError(`TXCO_SEAT names ${path}, which holds no seat; make one with: ${joining}`);
  return relocated(seat);
}

/** The seat's client if there is a seat, and otherwise the usual credential's. */
export function teamClient(session: Session): TxcoClient {
  return process.env.TXCO_SEAT ? clientOf(currentSeat()) : session.client;
}

/** An admin's token that was given on purpose wins over a seat. */
export function adminClient(session: Session): TxcoClient {
  const token = process.env.TXCO_TOKEN?.trim();
  return process.env.TXCO_SEAT && token?.startsWith("txco_admin_")
    ? clientOf({ ...currentSeat(), token })
    : teamClient(session);
}

/** With only a seat to go by, the host's folder is that of the seat's chassis, where that is on this machine. */
export function hostOf(session: Session): Host {
  const { TXCO_SEAT, TXCO_DATA, TXCO_URL } = process.env;
  const seat = TXCO_SEAT && !(session.data || TXCO_DATA || TXCO_URL) ? readSeatFile(TXCO_SEAT) : undefined;
  return new Host(dataFolder(session.data || (seat && localUrl(seat) && seat.data)).root);
}
