import type { VNode } from "preact";
import type { PrincipalActor } from "#built/audit/answers.js";
import { withAdminsOnce } from "#built/wording/admins-once.js";
import { visible } from "../format.js";
import { Badge, PeopleLinks, PersonLink, Sentence, Time } from "./marks.js";
import { type Column, Table } from "./table.js";

export function Members({ people, issuer, idp_group }: Pick<PrincipalActor, "people" | "issuer" | "idp_group">): VNode {
  return (
    <span>
      <PeopleLinks people={people} />
      {idp_group !== undefined && (
        <span class="muted">
          {" "}
          anyone whom {issuer} puts in {visible(idp_group)}
        </span>
      )}
    </span>
  );
}

function Who({ kind, name, role }: PrincipalActor): VNode {
  return (
    <span>
      {kind === "person" ? <PersonLink person={name} /> : <Sentence text={name} />} {role && <Badge word={role} />}
    </span>
  );
}

const columns: Column<PrincipalActor>[] = [
  { title: "As", cell: ({ principal }) => principal },
  { title: "Who", kind: "prose", cell: (actor) => <Who {...actor} /> },
  { title: "Members", kind: "prose", cell: (actor) => actor.kind === "group" && <Members {...actor} /> },
  {
    title: "Sandboxes",
    cell: ({ sandboxes, needs_approval: held }) =>
      `${sandboxes?.join(", ") ?? "any"}${held ? ` (approval needed for ${held.join(", ")})` : ""}`,
  },
  { title: "Until (UTC)", cell: ({ until }) => until && <Time at={until} /> },
  { title: "Declared in", kind: "prose", cell: ({ entry }) => entry },
];

export function ActorTable({ actors }: { actors: readonly PrincipalActor[] }): VNode {
  const rows = withAdminsOnce(actors, "any principal");
  return <Table columns={columns} rows={rows} empty="No principal had a standing grant for it then." />;
}
