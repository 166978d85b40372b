import type { VNode } from "preact";
import type { ExposureAnswer, LiveGrant, Occurrences, Received } from "#built/audit/answers.js";
import { counted, figure, inWords, versionLabel } from "../format.js";
import { leaseColumns } from "../parts/leases.js";
import {
  ApprovalLink,
  Badge,
  MomentLink,
  PeopleLinks,
  PersonLink,
  PrincipalLink,
  ResourceLink,
  RunLink,
  Sentence,
  Time,
} from "../parts/marks.js";
import { Outdated } from "../parts/outdated.js";
import { ClockWarning, Panel } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { href, txco } from "../route.js";

type Rotation = ExposureAnswer["rotate"][number];

const secretColumns: Column<Rotation>[] = [
  { title: "Secret", cell: ({ secret }) => <ResourceLink name={secret} /> },
  { title: "Version", cell: versionLabel },
];

const occurrenceColumns: Column<Occurrences>[] = [
  { title: "Times", kind: "number", cell: ({ count }) => figure(count) },
  { title: "First (UTC)", cell: (row) => <MomentLink position={row.first_position} at={row.first_at} /> },
  { title: "Last (UTC)", cell: (row) => <MomentLink position={row.last_position} at={row.last_at} /> },
];

function isLease({ secret }: Pick<Rotation, "secret">): boolean {
  return secret.startsWith("lease:");
}

function rotateCommand({ secret, scope }: Rotation): string {
  return txco(`secrets rotate ${secret}${scope === "tenant" ? "" : ` --stack ${scope.replace(/^stack:/, "")}`}`);
}

const rotationColumns: Column<Rotation>[] = [
  ...secretColumns,
  {
    title: "Store the new value with",
    kind: "prose",
    cell: (row) => (isLease(row) ? "A lease has none: see its state below." : <code>{rotateCommand(row)}</code>),
  },
];

/** Each leads to its own exposure. */
function Hands({ hands: { people, credentials, rules, callers } }: { hands: Omit<Received, "rotate"> }): VNode {
  const suspects = Object.entries({ person: people, principal: callers, rule: rules, credential: credentials });
  const link = (kind: string, name: string): VNode => (
    <a key={name} href={href("incident", { [kind]: name })}>
      <Sentence text={name} />
    </a>
  );
  return <span class="links">{suspects.flatMap(([kind, names]) => names.map((name) => link(kind, name)))}</span>;
}

const stateColumn: Column<Pick<Received, "secret" | "rotate">> = {
  title: "Now",
  cell(row) {
    const [open, over] = isLease(row) ? ["may still work", "revoked"] : ["value still in use", "retired"];
    return <Badge word={row.rotate ? open : over} tone={row.rotate ? "bad" : "plain"} />;
  },
};

const receivedColumns: Column<Received>[] = [
  ...secretColumns,
  stateColumn,
  {
    title: "Received by",
    kind: "prose",
    cell: ({ principals, feeds = [] }) =>
      [...principals, ...feeds.map((feed) => `the feed ${feed}`)].join(", ") || "a rule",
  },
  ...occurrenceColumns,
  { title: "Involved", kind: "prose", cell: (row) => <Hands hands={row} /> },
];

const usedColumns: Column<ExposureAnswer["used"][number]>[] = [
  ...secretColumns,
  { title: "Sent to", kind: "prose", cell: ({ origins }) => origins.join(", ") },
  { title: "Used by", kind: "prose", cell: ({ principals }) => principals.join(", ") },
  ...occurrenceColumns,
  { title: "Involved", kind: "prose", cell: (row) => <Hands hands={row} /> },
];

const managerColumns: Column<ExposureAnswer["managers"][number]>[] = [
  ...secretColumns,
  { title: "Servers", kind: "prose", cell: ({ servers }) => servers.join(", ") },
  ...occurrenceColumns,
];

const calledColumns: Column<ExposureAnswer["called"][number]>[] = [
  {
    title: "Capability",
    kind: "prose",
    cell: ({ capability }) => <ResourceLink kind="capability" name={capability} />,
  },
  ...occurrenceColumns,
];

const reachableColumns: Column<ExposureAnswer["reachable"][number]>[] = [
  { title: "Name", cell: (row) => <ResourceLink {...row} /> },
  { title: "Principal", cell: (row) => <PrincipalLink {...row} /> },
  {
    title: "Through",
    cell: ({ through, verb, approval }) =>
      `a ${inWords(through)}${verb ? ", for use only" : ""}${approval ? `; approval needed for ${approval.through.join(", ")}` : ""}`,
  },
];

const liveColumns: Column<LiveGrant>[] = [
  { title: "Run", cell: (row) => <RunLink {...row} /> },
  { title: "Principal", cell: (row) => <PrincipalLink {...row} /> },
  { title: "Expires (UTC)", cell: ({ expires_at }) => <Time at={expires_at} /> },
  {
    title: "For",
    cell: ({ person, issuer }) => (person === null ? issuer && `a ${issuer} workload` : <PersonLink person={person} />),
  },
];

const storedColumns: Column<ExposureAnswer["stored"][number]>[] = [
  ...secretColumns,
  stateColumn,
  { title: "Set (UTC)", cell: (row) => <MomentLink {...row} /> },
];

const issuedColumns: Column<ExposureAnswer["issued"][number]>[] = [
  {
    title: "Credential",
    cell: ({ credential }) => (
      <a href={href("incident", { credential })}>
        <Sentence text={credential} />
      </a>
    ),
  },
  { title: "Role", cell: ({ role }) => role },
  { title: "Label", kind: "prose", cell: ({ label }) => label && <Sentence text={label} /> },
  { title: "Issued (UTC)", cell: ({ at }) => <Time at={at} /> },
  { title: "Now", cell: ({ live }) => <Badge word={live ? "live" : "ended"} tone={live ? "bad" : "plain"} /> },
];

const approvalColumns: Column<NonNullable<ExposureAnswer["approvals"]>[number]>[] = [
  { title: "Approval", cell: (row) => <ApprovalLink {...row} /> },
  {
    title: "Request",
    kind: "prose",
    cell: ({ requester, run, request }) => <Sentence text={`${requester} asked for the run ${run} to ${request}`} />,
  },
  {
    title: "Approved by",
    kind: "prose",
    cell: ({ approvers, break_glass }) =>
      break_glass ? `nobody (${break_glass} broke glass)` : <PeopleLinks people={approvers} />,
  },
  { title: "Now", cell: ({ state }) => <Badge word={state} /> },
  { title: "Let through", kind: "prose", cell: ({ names }) => names.join(", ") },
];

interface PanelIfAnyProps<Row> {
  readonly title: string;
  readonly about?: string | false;
  readonly columns: readonly Column<Row>[];
  readonly rows: readonly Row[] | undefined;
}

/** A panel that is left out when it has no rows. */
function PanelIfAny<Row>({ title, about, columns, rows = [] }: PanelIfAnyProps<Row>): VNode | null {
  if (rows.length === 0) return null;
  return (
    <Panel title={title} about={about}>
      <Table columns={columns} rows={rows} empty="" />
    </Panel>
  );
}

export function Exposure({
  exposure,
  ofSecret,
  tools,
}: {
  exposure: ExposureAnswer;
  ofSecret: boolean;
  tools: VNode;
}): VNode {
  const { rotate, warnings, items, leases, called, reachable } = exposure;
  const { live_run_grants: live, live_run_grant_count: liveCount } = exposure;
  const about = `${counted(rotate.length, "current value")} received${exposure.stored.length > 0 ? " or set" : ""}, as of event @${exposure.position}.`;
  const newest = live.length < liveCount ? ` These are the newest ${figure(live.length)}.` : "";
  return (
    <>
      <Panel title="Rotation list" about={about} tools={tools}>
        <Outdated of={exposure} />
        <ClockWarning of={exposure} />
        {warnings.map(({ message }) => (
          <p key={message} class="warning">
            {message}
          </p>
        ))}
        <Table
          columns={rotationColumns}
          rows={rotate}
          empty="Nothing that it received in this period is still current."
        />
      </Panel>
      <PanelIfAny
        title="Leases"
        about={
          leases.length < exposure.lease_count &&
          `${figure(leases.length)} of ${figure(exposure.lease_count)}, the unrevoked first.`
        }
        columns={leaseColumns}
        rows={leases}
      />
      <Panel title="Received">
        <Table columns={receivedColumns} rows={items} empty="It received no secret in this period." />
      </Panel>
      <PanelIfAny title="Set" about="Whoever sets a value knows it." columns={storedColumns} rows={exposure.stored} />
      <PanelIfAny
        title="Credentials issued"
        about="They were shown each token, and may have kept it. Open one for its exposure."
        columns={issuedColumns}
        rows={exposure.issued}
      />
      <PanelIfAny
        title="Used, not received"
        about="The chassis added these to its requests through the network."
        columns={usedColumns}
        rows={exposure.used}
      />
      <PanelIfAny
        title="Managers"
        about="The chassis used these to make and destroy leases, and never hands them over."
        columns={managerColumns}
        rows={exposure.managers}
      />
      <PanelIfAny title="Called" columns={calledColumns} rows={called} />
      <PanelIfAny title="Approvals behind that" columns={approvalColumns} rows={exposure.approvals} />
      <PanelIfAny
        title="Approved, not received"
        about="What their votes let through went to the requester's work."
        columns={approvalColumns}
        rows={exposure.approved}
      />
      <div class="pair even">
        <Panel
          title="Still live"
          about={liveCount > 0 && `Revoke ${counted(liveCount, "run grant")} before you rotate.${newest}`}
        >
          <Table columns={liveColumns} rows={live} empty="None of its run grants is live." />
        </Panel>
        {ofSecret ? (
          <Panel title="Who else could have had it">
            <Table columns={reachableColumns.slice(1)} rows={reachable} empty="Nobody else could reach it." />
          </Panel>
        ) : (
          <Panel title="Within reach, and not received">
            <Table columns={reachableColumns} rows={reachable} empty="It could reach nothing else." />
          </Panel>
        )}
      </div>
    </>
  );
}
