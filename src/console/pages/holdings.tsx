import type { VNode } from "preact";
import type { Cell, HoldingsAnswer } from "#built/audit/views.js";
import { counted } from "../format.js";
import { ActorTable } from "../parts/actors.js";
import { type Field, Filters } from "../parts/filters.js";
import { Badge, Legend, PrincipalLink, ResourceLink } from "../parts/marks.js";
import { Outdated } from "../parts/outdated.js";
import { ClockWarning, Empty, Heading, Loaded, Panel } from "../parts/panel.js";
import { Pager } from "../parts/table.js";
import { href, type Query, wholeNumber } from "../route.js";
import { useAnswer } from "../use-answer.js";
import { TimeControl } from "./time-control.js";

const rows = 20;
const columns = 30;
/** Past this, the names do not fit side by side, and are turned upright. */
const levelColumnsMax = 10;

const fields: readonly Field[] = [
  { name: "principal", label: "Principal contains", hint: "service:" },
  { name: "name", label: "Secret or capability contains", hint: "TOKEN" },
  { name: "at", label: "As of (UTC)", hint: "now, 2026-03-02, 7d or @120" },
];

const keys = {
  standing: "Standing grant, never used",
  "standing handed": "Standing grant, and was handed it",
  handed: "Was handed it, and has no standing grant",
  "standing used": "Used it through the network, and was not handed it",
  caused: "Its capability calls had it used",
  "standing live": "A live run grant names it",
};

function meaningOf({ standing, network, handed, used, live, caused, leases }: Cell, disabled: boolean): string {
  const grant = standing ? `standing grant${network ? " for use only" : ""}` : "no standing grant";
  return `${disabled ? "disabled, " : ""}${grant}, ${handed ? "was" : "never"} handed it${used ? ", used it through the network" : ""}${live > 0 ? `, ${counted(live, "live run grant")}` : ""}${leases ? `, ${counted(leases, "lease")} not revoked` : ""}${caused ? ", and its capability calls had it used" : ""}`;
}

function Mark({ cell, disabled, label, to }: { cell: Cell; disabled: boolean; label: string; to: string }): VNode {
  const classes = (["standing", "used", "handed", "live", "caused"] as const).filter((each) => cell[each]).join(" ");
  const meaning = `${label}: ${meaningOf(cell, disabled)}`;
  return (
    <a href={to} title={meaning} aria-label={meaning}>
      <i class={`swatch ${classes}`} />
      {cell.leases && <small> {counted(cell.leases, "lease")}</small>}
    </a>
  );
}

function RulesRow({ grid, to }: { grid: HoldingsAnswer; to: string | undefined }): VNode {
  const mark = (secret: string): VNode => {
    const meaning = `A rule, a feed or a source had used ${secret}`;
    return (
      <a href={href("secret", { name: secret, to })} title={meaning} aria-label={meaning}>
        <i class="swatch handed" />
      </a>
    );
  };
  return (
    <tr>
      <th scope="row">Rules, feeds and sources, which need no grant</th>
      {grid.columns.map(({ name }, column) => (
        <td key={column}>{grid.used_by_rules[column] && mark(name)}</td>
      ))}
    </tr>
  );
}

function Grid({ grid, at }: { grid: HoldingsAnswer; at: string | undefined }): VNode {
  const to = at && `@${Math.max(0, grid.position)}`;
  return (
    <div class="scroll">
      <table class={grid.columns.length > levelColumnsMax ? "grid" : "grid level"}>
        <thead>
          <tr>
            <th scope="col">Principal</th>
            {grid.columns.map((column) => (
              <th key={`${column.kind} ${column.name}`} scope="col" title={column.name}>
                <ResourceLink {...column} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {grid.rows.map(({ principal, disabled, cells }) => (
            <tr key={principal} class={disabled ? "disabled" : undefined}>
              <th scope="row">
                <PrincipalLink principal={principal} /> {disabled && <Badge word="disabled" />}
              </th>
              {grid.columns.map(({ kind, name }, column) => {
                const cell = cells[column];
                const events = href("trace", { principal, [kind]: name, to });
                return (
                  <td key={column}>
                    {cell && <Mark cell={cell} disabled={disabled} label={`${principal}, ${name}`} to={events} />}
                  </td>
                );
              })}
            </tr>
          ))}
          {grid.used_by_rules.includes(true) && <RulesRow grid={grid} to={to} />}
        </tbody>
      </table>
    </div>
  );
}

export function Holdings({ query }: { query: Query }): VNode {
  const { at, principal: principal_contains, name: name_contains } = query;
  const [first_row, first_column] = [wholeNumber(query.row) ?? 0, wholeNumber(query.column) ?? 0];
  const window = { first_row, rows, first_column, columns };
  const answer = useAnswer("audit/holdings", { at, principal_contains, name_contains, ...window });
  const actors = answer.data?.rows.flatMap((row) => row.actors) ?? [];
  const nothing =
    (principal_contains ?? name_contains) === undefined
      ? "No principal has been given a standing grant yet. An admin gives one with: txco grant put"
      : "No principal with such a name has ever held such a secret or capability.";
  return (
    <>
      <Heading title="Who held what" about="Move through history, or open a secret for its timeline." />
      <Filters page="holdings" query={query} fields={fields} />
      <Panel title="Principals and secrets" tools={<Legend keys={keys} />}>
        <Loaded answer={answer}>
          {(grid) => (
            <>
              {at === undefined && <Outdated of={grid} />}
              {grid.row_count + grid.column_count === 0 ? (
                <Empty>{nothing}</Empty>
              ) : (
                <>
                  <TimeControl grid={grid} at={at} busy={answer.busy} />
                  <ClockWarning of={grid} />
                  <Grid grid={grid} at={at} />
                  <div class="pagers">
                    <Pager
                      noun="Their secrets"
                      param="column"
                      first={first_column}
                      size={columns}
                      total={grid.column_count}
                    />
                    <Pager
                      noun="Principals"
                      param="row"
                      first={first_row}
                      size={rows}
                      total={grid.row_count}
                      resets={{ column: undefined }}
                    />
                  </div>
                </>
              )}
            </>
          )}
        </Loaded>
      </Panel>
      {actors.length > 0 && (
        <Panel title="Who could act as them" about="By the files and credentials in force at that moment.">
          <div class="loaded" aria-busy={answer.busy}>
            <ActorTable actors={actors} />
          </div>
        </Panel>
      )}
    </>
  );
}
