import type { VNode } from "preact";
import type { TimelineAnswer } from "#built/audit/views.js";
import { counted, figure, sum, versionLabel, visible } from "../format.js";
import { ActorTable } from "../parts/actors.js";
import { Badge, MomentLink, PeopleLinks } from "../parts/marks.js";
import { Panel } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { href, type Query } from "../route.js";

type Version = TimelineAnswer["versions"][number];
type Holder = TimelineAnswer["holders"][number];
type Grant = Holder["grants"][number] & Pick<Holder, "principal">;

function Recipients({ version: { recipients, recipient_count } }: { version: Version }): VNode {
  const named = recipients.map(
    ({ kind, name, count }) => `${kind === "principal" ? "" : `the ${kind} `}${visible(name)} (${figure(count)})`,
  );
  const rest = recipient_count - named.length;
  return <span>{[...named, ...(rest > 0 ? [`and ${figure(rest)} more`] : [])].join(", ") || "nobody"}</span>;
}

const versionColumns: Column<Version>[] = [
  { title: "Version", cell: versionLabel },
  {
    title: "State now",
    cell: ({ cause, rotate }) => (
      <span>
        <Badge word={cause ?? "current"} /> {cause && rotate && <Badge word="its value is still in use" tone="bad" />}
      </span>
    ),
  },
  { title: "Stored (UTC)", cell: ({ began }) => <MomentLink {...began} /> },
  { title: "Ended (UTC)", cell: ({ ended }) => ended && <MomentLink {...ended} /> },
  { title: "Releases", kind: "number", cell: ({ releases }) => figure(releases) },
  { title: "Uses by rules", kind: "number", cell: ({ rule_uses }) => figure(rule_uses) },
  { title: "Received by", kind: "prose", cell: (version) => <Recipients version={version} /> },
];

function stateOf({ standing, disabled, grants }: Holder): string {
  if (disabled) return "disabled";
  return standing ? "holds" : grants.length > 0 ? "revoked" : "no_standing_grant";
}

function receivedBy({ ticks, caused, used: requests }: Holder): string {
  const versions = [...new Set(ticks.map(versionLabel))].map((label) => {
    const times = sum(ticks.filter((tick) => versionLabel(tick) === label).map(({ count }) => count));
    return `${label} (${figure(times)})`;
  });
  const used = caused > 0 ? `; its capability calls had it used ${counted(caused, "time")}` : "";
  const sent = requests > 0 ? `; it used it in ${counted(requests, "request")} through the network` : "";
  return (versions.join(", ") || "nothing") + sent + used;
}

const grantColumns: Column<Grant>[] = [
  { title: "Principal", cell: ({ principal }) => principal },
  { title: "Verb", cell: ({ verb = "release" }) => verb },
  { title: "Granted (UTC)", cell: ({ began }) => <MomentLink {...began} /> },
  { title: "Why granted", kind: "prose", cell: ({ reason }) => reason && visible(reason) },
  { title: "Revoked (UTC)", cell: ({ ended }) => ended && <MomentLink {...ended} /> },
  { title: "Why revoked", kind: "prose", cell: ({ revoke_reason: reason }) => reason && visible(reason) },
];

export function SecretTables({ subject, timeline }: { subject: Query; timeline: TimelineAnswer }): VNode {
  const { versions, holders, position } = timeline;
  const holderColumns: Column<Holder>[] = [
    { title: "Principal", cell: ({ principal }) => <a href={href("trace", { principal, ...subject })}>{principal}</a> },
    { title: "State", cell: (holder) => <Badge word={stateOf(holder)} /> },
    { title: "Live run grants", cell: ({ live }) => live > 0 && figure(live) },
    { title: "Received", kind: "prose", cell: receivedBy },
    {
      title: "People who had it",
      kind: "prose",
      cell: ({ people }) => people.length > 0 && <PeopleLinks people={people} />,
    },
  ];
  return (
    <>
      {subject.lease === undefined && (
        <Panel title="Versions" about="Who received each in this period, and how often.">
          <Table columns={versionColumns} rows={versions.toReversed()} empty="It had no value in this period." />
        </Panel>
      )}
      <Panel title="Holders" about={position >= 0 && `As of event @${position}.`}>
        <Table columns={holderColumns} rows={holders} empty="No principal held it in this period." />
      </Panel>
      <Panel title="Who could get it" about="By acting as one of those holders, at the end of this period.">
        <ActorTable actors={timeline.actors} />
      </Panel>
      <Panel title="Standing grants">
        <Table
          columns={grantColumns}
          rows={holders.flatMap(({ principal, grants }) => grants.map((each) => ({ ...each, principal })))}
          empty="Nobody had a standing grant for it in this period."
        />
      </Panel>
    </>
  );
}
