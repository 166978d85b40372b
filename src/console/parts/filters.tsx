import type { TargetedSubmitEvent, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { call } from "../api.js";
import { askAgain, go, here, href, type PageName, type Query } from "../route.js";
import { Problem } from "./panel.js";

export interface Field {
  readonly name: string;
  readonly label: string;
  readonly hint?: string;
  /** Each value with its label. */
  readonly choices?: Readonly<Record<string, string>>;
}

export const periodFields: readonly Field[] = [
  { name: "from", label: "From (UTC)", hint: "2026-03-02 or 7d" },
  { name: "to", label: "To (UTC)", hint: "now" },
];

/** A request's id is mostly pasted with some of the refusal around it. */
function requestIdIn(text = ""): string | undefined {
  return /\brid_[a-z0-9]{20,}/.exec(text)?.[0];
}

/** The times that the pages show have no zone in them, and the API takes none without one. */
function tidied(field: string, text: string): string {
  if (field === "rid") return requestIdIn(text) ?? text;
  if (!["from", "to", "at"].includes(field)) return text;
  return text.replace(/^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::[\d.]+)?)(?: ?UTC)?$/i, "$1T$2Z");
}

/** An address is kept in history and in proxies' logs, so an email is exchanged for its handle before it gets into one. */
async function withHandles(typed: Query): Promise<Query> {
  const field = typed.kind === "person" ? "name" : "person";
  const person = typed[field];
  return person?.includes("@") ? { ...typed, [field]: (await call("person/show", { person })).handle } : typed;
}

interface FiltersProps {
  readonly page: PageName;
  readonly query: Query;
  readonly fields: readonly Field[];
  readonly action?: string;
  /** Where what was typed leads. */
  readonly leadsTo?: (typed: Query) => string;
}

export function Filters({
  page,
  query,
  fields,
  action = "Apply",
  leadsTo = (typed) => href(page, typed),
}: FiltersProps): VNode {
  const form = useRef<HTMLFormElement>(null);
  const values = fields.map(({ name, choices = {} }) => query[name] ?? Object.keys(choices)[0] ?? "");
  // The fields follow the URL only when it changes, so that an answer's arrival never undoes typing.
  useEffect(() => {
    fields.forEach(({ name }, at) => {
      (form.current?.elements.namedItem(name) as HTMLInputElement).value = values[at] ?? "";
    });
  }, [JSON.stringify(values)]);

  const [problem, setProblem] = useState<string>();
  const submit = async (event: TargetedSubmitEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    const typed = [...new FormData(event.currentTarget)].map(([name, value]) => [
      name,
      tidied(name, `${value}`.trim()),
    ]);
    const rid = typed.map(([, value]) => requestIdIn(value)).find(Boolean);
    // Whichever field it was pasted into, only the trace can answer for a request.
    const misplaced = rid !== undefined && !typed.some(([name, value]) => name === "rid" && value === rid);
    try {
      go(misplaced ? href("trace", { rid }) : leadsTo(await withHandles(Object.fromEntries(typed))));
      setProblem(undefined);
    } catch (error) {
      return setProblem((error as Error).message);
    }
    // The URL may change and leave the question as it was.
    askAgain();
  };
  return (
    <form class="filters" ref={form} onSubmit={submit}>
      {fields.map(({ name, label, hint, choices }) => (
        <div key={name}>
          <label for={name}>{label}</label>
          {choices ? (
            <select id={name} name={name}>
              <Options choices={choices} />
            </select>
          ) : (
            <input
              id={name}
              name={name}
              placeholder={hint}
              autocomplete="off"
              autocapitalize="off"
              spellcheck={false}
            />
          )}
        </div>
      ))}
      <button type="submit" class="primary">
        {action}
      </button>
      {fields.some(({ name }) => query[name] !== undefined) && <a href={href(page)}>Clear</a>}
      {problem && <Problem message={problem} />}
    </form>
  );
}

export function Options({ choices }: { choices: Readonly<Record<string, string>> }): VNode {
  return (
    <>
      {Object.entries(choices).map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </>
  );
}

const ages = { "24h": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days", "@0": "All" };

export function PeriodChoice({ from }: { from: string }): VNode {
  return (
    <nav class="choice" aria-label="Period">
      {Object.entries(ages).map(([age, label]) => (
        <a key={age} href={here({ from: age, to: undefined, row: undefined })} aria-current={age === from}>
          {label}
        </a>
      ))}
    </nav>
  );
}
