import { z } from "zod";
import { count, event } from "./fields.js";

const queryParamsMax = 16;
const queryParam = z.strictObject({ name: z.string().max(32), value: z.string().max(1024) });

export const auditEvents = {
  AuditQueried: event("An audit question was answered from the events up to the position `head`.", {
    question: z.string().max(32),
    params: z.array(queryParam).max(queryParamsMax),
    head: count,
  }),
};
