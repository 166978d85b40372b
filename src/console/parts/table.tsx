import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { figure } from "../format.js";
import { go, here } from "../route.js";
import { Empty } from "./panel.js";

const rowsAtOnce = 100;

export interface Column<Row> {
  readonly title: string;
  readonly cell: (row: Row) => ComponentChildren;
  /** Only `prose` wraps. */
  readonly kind?: "number" | "prose";
}

interface TableProps<Row> {
  readonly columns: readonly Column<Row>[];
  readonly rows: readonly Row[];
  readonly empty: ComponentChildren;
  /** Keeps the keyboard on its row while others arrive. */
  readonly keyOf?: (row: Row) => string | number;
  /** Where a click on the row leads. For the keyboard, one of its cells must link there too. */
  readonly opens?: (row: Row) => string;
  readonly isCurrent?: (row: Row) => boolean;
}

function open(event: MouseEvent, url: string): void {
  const selecting = getSelection()?.isCollapsed === false;
  if (!selecting && (event.target as Element).closest("a") === null) go(url);
}

/** On a narrow screen each row becomes a block, in which `data-title` labels the cells. */
export function Table<Row>({ columns, rows, empty, keyOf, opens, isCurrent }: TableProps<Row>): VNode {
  const [asked, setShown] = useState(rowsAtOnce);
  const shown = Math.max(asked, isCurrent ? rows.findIndex(isCurrent) + 1 : 0);
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <div class="scroll">
      <table class={opens ? "rows opens" : "rows"}>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} class={kind} scope="col">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, shown).map((row, at) => (
            <tr
              key={keyOf?.(row) ?? at}
              aria-current={isCurrent?.(row)}
              onClick={opens && ((event) => open(event, opens(row)))}
            >
              {columns.map(({ title, kind, cell }) => (
                <td key={title} class={kind} data-title={title}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <p class="pager">
          {figure(shown)} of {figure(rows.length)}
          <button type="button" onClick={() => setShown(shown * 4)}>
            Show more
          </button>
        </p>
      )}
    </div>
  );
}

/** A pager is under its rows, and the next ones are read from the top. */
function step(event: MouseEvent, url: string): void {
  const panel = (event.target as Element).closest(".panel");
  if (panel !== null && panel.getBoundingClientRect().top < 0) panel.scrollIntoView();
  go(url);
}

/** A link that looks like a button, and stays in place when it leads nowhere. */
export function Step({ to, children }: { to: string | false; children: ComponentChildren }): VNode {
  return (
    <button type="button" aria-disabled={!to} onClick={(event) => to && step(event, to)}>
      {children}
    </button>
  );
}

interface Paged {
  readonly noun: string;
  /** The query's name for the first row shown. */
  readonly param: string;
  readonly first: number;
  readonly size: number;
  readonly total: number;
  /** What else a move makes meaningless. */
  readonly resets?: Record<string, undefined>;
}

export function Pager({ noun, param, first, size, total, resets }: Paged): VNode | null {
  if (first === 0 && total <= size) return null;
  const from = (row: number): string => here({ ...resets, [param]: row > 0 ? row : undefined });
  return (
    <p class="pager">
      {noun} {figure(Math.min(first + 1, total))}–{figure(Math.min(first + size, total))} of {figure(total)}
      <Step to={first > 0 && from(first - size)}>Previous</Step>
      <Step to={first + size < total && from(first + size)}>Next</Step>
    </p>
  );
}

type Cursor = string | number | undefined;

interface CursorPaged {
  readonly param: string;
  /** Undefined on the first page, as `previous` is on the second. */
  readonly cursor: Cursor;
  readonly previous: Cursor;
  readonly next: Cursor;
  readonly labels?: readonly [first: string, previous: string, next: string];
  /** What else a move makes meaningless. */
  readonly resets?: Record<string, undefined>;
}

/** For a list whose pages each name their neighbours. */
export function CursorPager({
  param,
  cursor,
  previous,
  next,
  labels = ["Newest", "Newer", "Older"],
  resets,
}: CursorPaged): VNode | null {
  if (cursor === undefined && next === undefined) return null;
  const to = (page: Cursor): string => here({ ...resets, [param]: page });
  return (
    <p class="pager">
      <Step to={cursor !== undefined && to(undefined)}>{labels[0]}</Step>
      <Step to={cursor !== undefined && to(previous)}>{labels[1]}</Step>
      <Step to={next !== undefined && to(next)}>{labels[2]}</Step>
    </p>
  );
}
