import type { EventData } from "../../events/index.js";
import { because, type StoryLines, secretLabel, who, work } from "./line.js";

function lease({ source, name }: { source: string; name: string }): string {
  return `the lease ${source} (${name})`;
}

function using(manager: EventData<"LeaseRevoked">["manager"]): string {
  return manager === undefined ? "" : `, using ${secretLabel(manager)}`;
}

const abandonedInWords: Record<EventData<"LeaseAbandoned">["cause"], string> = {
  failed: "could not be made",
  interrupted: "was given up, since the request that began it never finished",
  unused: "was given up, since its opening failed",
};

export const leaseLines = {
  LeaseRequested: (data) =>
    `the chassis began to make ${lease(data)} for ${work(data)}: ${data.access}${data.server ? ` at ${data.server}` : ""}${using(data.manager)}`,
  LeaseIssued: (data) => `${lease(data)} was made for ${work(data)}, and expires by itself at ${data.expires_at}`,
  LeaseAbandoned: (data) =>
    `${lease(data)} of ${work(data)} ${abandonedInWords[data.cause]}${data.fault ? ` (${data.fault})` : ""}; it was never handed over, and ${data.may_exist ? "is to be destroyed" : "nothing is left of it"}`,
  LeaseExtended: (data) => `${lease(data)} of ${work(data)} was extended to ${data.expires_at}${using(data.manager)}`,
  LeaseRevoked: (data) =>
    data.how === "expired"
      ? `${lease(data)} of ${work(data)} expired`
      : `${lease(data)} of ${work(data)} was destroyed at its source, and its connections were cut${using(data.manager)}`,
  LeaseWrittenOff: (data, { actor }) =>
    `${who(actor)} wrote off ${lease(data)} of ${work(data)}, whose revocation ${data.server} never confirmed${because(data.reason)}`,
  SourceSwept: ({ server, manager, strays, remaining }) =>
    `the chassis swept ${server}${using(manager)}, and destroyed ${strays.length === 0 ? "no stray" : strays.join(", ")}${remaining ? `; ${remaining} more remained` : ""}`,
} satisfies Partial<StoryLines>;
