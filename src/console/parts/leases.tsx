import type { VNode } from "preact";
import type { PastLease } from "#built/audit/answers.js";
import { Badge, MomentLink, ResourceLink, RunLink, Sentence, type Tone } from "./marks.js";
import type { Column } from "./table.js";

const tones: Record<PastLease["state"], Tone> = {
  issuing: "warn",
  live: "warn",
  revoking: "bad",
  revoked: "plain",
  written_off: "warn",
};

export const leaseColumns: Column<PastLease>[] = [
  { title: "Source", cell: ({ source }) => <ResourceLink kind="lease" name={source} /> },
  { title: "Name there", cell: ({ name }) => <code>{name}</code> },
  { title: "Run", cell: (lease) => <RunLink {...lease} /> },
  { title: "Made (UTC)", cell: ({ position, requested_at }) => <MomentLink position={position} at={requested_at} /> },
  { title: "State", cell: ({ state }) => <Badge word={state} tone={tones[state]} /> },
  { title: "That means", kind: "prose", cell: ({ note }) => <Sentence text={note} /> },
];

export function LeaseLine({ lease: { source, state, name, note } }: { lease: PastLease }): VNode {
  return (
    <p title={`${name}: ${note}`}>
      <ResourceLink kind="lease" name={source} /> <Badge word={state} tone={tones[state]} />
    </p>
  );
}
