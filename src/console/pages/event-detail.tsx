import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { call } from "../api.js";
import { utc, visible } from "../format.js";
import { Download } from "../parts/download.js";
import { Badge, PersonLink, PrincipalLink, RunLink } from "../parts/marks.js";
import { Facts, Loaded } from "../parts/panel.js";
import { go, here, href, tenant } from "../route.js";
import { useAnswer, useLoaded } from "../use-answer.js";
import type { Traced } from "../use-trace.js";
import { Decision } from "./decision.js";

async function receipt(position: number): Promise<File> {
  const text = `${JSON.stringify(await call("ledger/prove", { position }), undefined, 2)}\n`;
  return new File([text], `receipt-${tenant}-${position}.json`);
}

function Summary({ event }: { event: Traced }): VNode {
  const { type, at, rid, position, data, story, ended, person, issuer, claims, entry } = event;
  const [principal, run, grant] = [data.principal, data.run, data.grant] as (string | undefined)[];
  const along = ended?.map((each) => (
    <div key={each.grant}>
      <RunLink {...each} /> <Badge word={each.cause} />
    </div>
  ));
  return (
    <>
      <p class="story">{visible(story)}</p>
      <Facts
        facts={{
          Event: type,
          Time: `${utc(at)} UTC`,
          Principal: principal && <PrincipalLink principal={principal} />,
          Person: person && <PersonLink person={person} />,
          Workload: claims && visible(`${issuer}: ${claims.map(({ name, value }) => `${name} ${value}`).join(", ")}`),
          "Admitted by": entry,
          Run: run && (grant ? <RunLink grant={grant} run={run} /> : run),
          Request: <a href={href("trace", { rid })}>{rid}</a>,
          "Ended with it": along,
        }}
      />
      <div class="tools">
        {run && (
          <a class="button primary" href={href("incident", { run })}>
            Investigate this run
          </a>
        )}
        <Download make={() => receipt(position)}>Download receipt</Download>
      </div>
    </>
  );
}

function Recorded({ event: traced }: { event: Traced }): VNode {
  const { story, ended, person, issuer, claims, entry, ...event } = traced;
  return (
    <details>
      <summary>The event as it is recorded</summary>
      <pre>{visible(JSON.stringify(event, undefined, 2))}</pre>
    </details>
  );
}

/** One event and the decision that it is part of. It takes the keyboard, and Escape gives it back to its row. */
export function EventDetail({ position }: { position: number }): VNode {
  const event = useLoaded(position, (signal) =>
    call("audit/trace", { from: `@${position}`, to: `@${position}` }, signal),
  );
  const explained = useAnswer("audit/explain", { position });
  const frame = useRef<HTMLElement>(null);
  const close = (): void => {
    go(here({ open: undefined }));
    requestAnimationFrame(() => document.getElementById(`event-${position}`)?.focus());
  };
  useEffect(() => {
    frame.current?.focus();
    const opened = new AbortController();
    addEventListener("keydown", ({ key }) => key === "Escape" && close(), opened);
    return () => opened.abort();
  }, []);

  const [found] = event.data?.items ?? [];
  // The trace would blame a missing event on its `from`, which the reader never typed.
  const error = event.error && (explained.error ?? event.error);
  return (
    <section class="panel detail" ref={frame} tabIndex={-1} aria-label={`Event @${position}`}>
      <header>
        <h2>Event @{position}</h2>
        <button type="button" onClick={close}>
          Close
        </button>
      </header>
      <Loaded answer={{ ...event, error }}>
        {() =>
          found && (
            <div class="body">
              <Summary event={found} />
              <Loaded answer={explained}>
                {({ items }) => items.map((decision) => <Decision key={decision.position} decision={decision} />)}
              </Loaded>
              <Recorded event={found} />
            </div>
          )
        }
      </Loaded>
    </section>
  );
}
