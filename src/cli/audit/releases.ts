import type { Command } from "commander";
import type { Release } from "../../audit/answers.js";
import { approversInWords } from "../../audit/approval-record.js";
import { workloadInWords } from "../../audit/story/people.js";
import type { Column } from "../io/output.js";
import { paged } from "../io/paged.js";
import { act, addListCommand } from "../session.js";
import { type Filters, filtering, warnOfClock } from "./options.js";

const filters = [
  "secret",
  "capability",
  "lease",
  "principal",
  "run",
  "grant",
  "credential",
  "person",
  "stack",
  "rule",
] as const;

type Options = Filters<(typeof filters)[number] | "from" | "to"> & { format?: string };

function remark(release: Release): string | undefined {
  const { kind, overrode, rule, feed, stack, source, lease_name, target, origin, method, approvals = [] } = release;
  if (kind === "manager_use")
    return `by the chassis at ${target}, ${source ? `for a lease of ${source}` : "to sweep it"}`;
  if (feed !== undefined) return `by the feed ${feed} for ${target}, from then until it is replaced`;
  if (target !== undefined) return `by the rule ${stack}/${rule} for ${target}`;
  const sent = origin && (method === undefined ? `echoed by ${origin}` : `${method} ${origin}`);
  const approved = approvals.map((each) => `${each.approval} approved by ${approversInWords(each)}`);
  return (
    [lease_name, sent, ...approved, overrode && `a rule overrode: ${overrode.join(", ")}`].filter(Boolean).join("; ") ||
    undefined
  );
}

function whoIn({ people, issuer, claims = [] }: Release): string {
  const workload = issuer !== undefined && claims.length > 0 ? [workloadInWords(issuer, claims)] : [];
  return [...people, ...workload].join(", ");
}

const columns: Column<Release>[] = [
  { header: "POSITION", value: (item) => item.position },
  { header: "AT", value: (item) => item.at },
  { header: "KIND", value: (item) => item.kind },
  { header: "NAME", value: (item) => item.secret ?? item.capability ?? item.source },
  { header: "SCOPE", value: (item) => item.scope ?? undefined },
  { header: "VERSION", value: (item) => item.version ?? undefined },
  { header: "PRINCIPAL", value: (item) => item.principal ?? undefined },
  { header: "RUN", value: (item) => item.run ?? undefined },
  { header: "SANDBOX", value: (item) => item.sandbox ?? undefined },
  { header: "NODE", value: (item) => item.node_class ?? undefined },
  { header: "GRANTS", value: (item) => [...item.chain, item.grant ?? ""].join(" > ") },
  { header: "NOTE", value: remark },
  { header: "THROUGH", value: (item) => [...item.callers, ...item.credentials, ...item.rules].join(" ") },
  { header: "WHO", value: whoIn },
];

export function releasesCommand(audit: Command): void {
  const example = "txco audit releases --secret GITHUB_PAT --from 7d";
  const command = addListCommand(audit, "releases", "list every hand-over of a secret, lease or capability", example);
  filtering(command, ...filters, "from", "to").action(
    act((session, { format: _format, ...params }: Options) => {
      const items = paged((cursor) => session.client.call("audit/releases", { ...params, cursor }), warnOfClock);
      return session.list(items, columns, "Nothing was handed over that fits.");
    }),
  );
}
