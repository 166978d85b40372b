import * as z from "zod";
import { claimPrefix } from "../claim.js";
import type { Source } from "../history.js";
import type { Store } from "../stores/store.js";

/** A slot on its way to another store. Its bytes are checked only by whoever reads it there. */
export const carriedSlot = z.object({ tenant: z.string(), name: z.string(), base64: z.string() });
export type CarriedSlot = z.infer<typeof carriedSlot>;

/** Claims stay behind, since their holders do. */
export async function slotsOf({ store, tenant }: Source): Promise<CarriedSlot[]> {
  const slots: CarriedSlot[] = [];
  for (const name of await store.listSlots(tenant)) {
    const slot = name.startsWith(claimPrefix) ? undefined : await store.readSlot(tenant, name);
    if (slot !== undefined) slots.push({ tenant, name, base64: slot.bytes.toString("base64") });
  }
  return slots;
}

export async function putSlots(target: Store, slots: readonly CarriedSlot[]): Promise<void> {
  for (const { tenant, name, base64 } of slots) {
    const version = ((await target.readSlot(tenant, name))?.version ?? 0) + 1;
    await target.writeSlot(tenant, name, { version, bytes: Buffer.from(base64, "base64") });
  }
}
