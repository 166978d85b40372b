import type { NewSeat } from "../../commands/agents/roster.js";
import type { Actor } from "../../events/fields.js";
import { generateBearer, parseBearer } from "../../keys/bearer.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import { seatIsLive } from "../../projections/agents/teams.js";
import type { Tenant } from "../../runtime/tenant.js";
import { newId } from "../../system/ids.js";

const seatLabel = "seat";

export function isSeatToken(token: string): boolean {
  return token.startsWith(`txco_${seatLabel}_`);
}

/** The id of the live seat that `token` proves. */
export async function findSeat(tenant: Tenant | undefined, token: string): Promise<string | undefined> {
  const bearer = parseBearer(token);
  if (bearer === undefined || tenant === undefined) return undefined;
  const seat = await tenant.ledger.read((state) => state.seats.get(bearer.id));
  return seatIsLive(seat) && tenant.values.matches(bearer.secret, seat.fingerprint) ? seat.id : undefined;
}

export async function seatActor(tenant: Tenant | undefined, token: string): Promise<Actor> {
  const id = await findSeat(tenant, token);
  if (id !== undefined) return { kind: "seat", id };
  throw new Refused("unauthorized", "this seat is unknown here, or has ended with its last name; join the team again");
}

/** A seat that exists once `issue` is in an event. Its token goes into the answer and nowhere else. */
export function draftSeat({ values }: Tenant): { issue: NewSeat; token: SecretBytes } {
  const seat = newId("sea");
  const token = generateBearer(seatLabel, seat);
  return { issue: { seat, fingerprint: values.fingerprint(token) }, token };
}
