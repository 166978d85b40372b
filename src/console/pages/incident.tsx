import { strToU8, zipSync } from "fflate";
import type { VNode } from "preact";
import { call, post } from "../api.js";
import { Download } from "../parts/download.js";
import { Events } from "../parts/events.js";
import { type Field, Filters, periodFields } from "../parts/filters.js";
import { Heading, Loaded, Panel } from "../parts/panel.js";
import { href, type Query, tenant } from "../route.js";
import { useAnswer } from "../use-answer.js";
import { useTrace } from "../use-trace.js";
import { Exposure } from "./exposure.js";

const refusalsShown = 10;

const kinds = {
  run: "Run",
  principal: "Principal",
  person: "Person",
  secret: "Secret",
  lease: "Source of leases",
  grant: "Run grant",
  credential: "Credential",
  rule: "Rule",
};

const fields: readonly Field[] = [
  { name: "kind", label: "Suspect", choices: kinds },
  { name: "name", label: "Its name or id", hint: "deploy-42, or rid_…" },
  { name: "stack", label: "In the stack", hint: "any" },
  ...periodFields,
];

async function incidentReport(asked: Query): Promise<File> {
  const { html, position } = await call("audit/incident", asked);
  return new File([html], `incident-${tenant}-${position}.html`);
}

/** The files of `txco audit report`, byte for byte, so that their signature holds. */
async function accessReview({ from = "@0", to = "now" }: Query): Promise<File> {
  const texts = new Map<string, string>();
  for (const line of (await (await post("audit/report", { from, to })).text()).trimEnd().split("\n")) {
    const { file, text } = JSON.parse(line);
    texts.set(file, (texts.get(file) ?? "") + text);
  }
  const zip = zipSync(Object.fromEntries([...texts].map(([file, text]) => [file, strToU8(text)])), { level: 1 });
  return new File([zip as Uint8Array<ArrayBuffer>], `access-review-${tenant}.zip`);
}

function LatestRefusals(): VNode {
  const answer = useTrace({ type: "SandboxRefused", verdict: "refuse" }, { size: refusalsShown, live: true });
  return (
    <Panel
      title="Latest refused openings"
      about="Name a suspect above, paste the rid_… of a refusal, or start from one of these."
    >
      <Loaded answer={answer}>
        {({ events }) => (
          <Events
            events={events}
            empty="No opening has been refused."
            opens={({ position }) => href("trace", { only: "refusals", open: position })}
          />
        )}
      </Loaded>
    </Panel>
  );
}

function Suspect({ asked }: { asked: Query }): VNode {
  const answer = useAnswer("audit/exposure", asked);
  const tools = (
    <>
      <a class="button" href={href("trace", { ...asked, only: "exposure" })}>
        Trace
      </a>
      <a class="button" href={href("trace", asked)}>
        All its own events
      </a>
      <Download make={() => incidentReport(asked)}>Download the signed report</Download>
      <Download make={() => accessReview(asked)}>Download the period's signed review</Download>
    </>
  );
  return (
    <Loaded answer={answer}>
      {(exposure) => (
        <Exposure exposure={exposure} ofSecret={(asked.secret ?? asked.lease) !== undefined} tools={tools} />
      )}
    </Loaded>
  );
}

export function Incident({ query }: { query: Query }): VNode {
  const { stack, from, to } = query;
  const kind = Object.keys(kinds).find((each) => query[each] !== undefined);
  const name = kind && query[kind];
  return (
    <>
      <Heading
        title="Incident"
        about="What a suspect and the work that it delegated to received, and what to rotate."
      />
      <Filters
        page="incident"
        query={{ kind, name, stack, from, to }}
        fields={fields}
        action="Show exposure"
        leadsTo={({ kind = "run", name, ...period }) => href("incident", { [kind]: name, ...period })}
      />
      {(kind ?? stack) === undefined ? (
        <LatestRefusals />
      ) : (
        <Suspect asked={{ ...(kind && { [kind]: name }), stack, from, to }} />
      )}
    </>
  );
}
