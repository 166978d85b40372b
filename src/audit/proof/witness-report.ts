import * as z from "zod";

/** Which of a tenant's witnesses cosigned a checkpoint. It is the chassis's word: only the cosignatures prove anything. */
export const witnessReport = z.strictObject({
  cosigned: z.array(z.string()),
  missing: z.array(z.strictObject({ name: z.string(), why: z.string() })),
});
export type WitnessReport = z.infer<typeof witnessReport>;
