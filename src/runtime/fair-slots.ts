import { Admission } from "./admission.js";

/**
 * Bounds one kind of work on a node. Any tenant may take the `slots`, so one that is alone has them all. Work that has
 * begun is never stopped, so a tenant that finds them taken gets one of the `spare`, while it is below an equal share.
 * Those above their share get no more until their own work has ended.
 */
export function fairSlots(slots: number, spare: number): Admission {
  const totalMax = slots + spare;
  return new Admission({
    totalMax,
    shareMax(running, holders): number {
      const [room, equalShare] = [totalMax - running, slots / holders];
      if (running < slots) return slots;
      // The last half of the spare goes to those who hold least, so that the next tenant finds some too.
      return room > spare / 2 ? equalShare : Math.min(equalShare, room);
    },
  });
}
