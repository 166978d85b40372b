import type { VNode } from "preact";
import type {
  ApprovalExplained,
  Cause,
  Check,
  Explanation,
  RequestExplained,
  RulesExplained,
} from "#built/audit/explain/shapes.js";
import { inWords, utc, visible } from "../format.js";
import { ApprovalLink, Badge, EventLink, PeopleLinks, PersonLink, ResourceLink, Sentence } from "../parts/marks.js";
import { Facts } from "../parts/panel.js";
import { href } from "../route.js";

function Because({ cause: { position, at, story } }: { cause: Cause }): VNode {
  return (
    <p class="cause">
      <EventLink position={position} /> {utc(at)} UTC: <Sentence text={story} />
    </p>
  );
}

function Checks({ checks }: { checks: readonly Check[] }): VNode {
  return (
    <ul class="checks">
      {checks.map(({ name, passed, detail, causes }) => (
        <li key={name}>
          <Badge word={passed ? "pass" : "fail"} tone={passed ? "good" : "bad"} />
          <div>
            <b>{inWords(name)}</b> <Sentence text={detail} />
            {causes.map((cause) =>
              passed ? (
                <span key={cause.position} title={visible(cause.story)}>
                  {" "}
                  <EventLink position={cause.position} />
                </span>
              ) : (
                <Because key={cause.position} cause={cause} />
              ),
            )}
          </div>
        </li>
      ))}
    </ul>
  );
}

function Rules({ rules: { detail, text, applied } }: { rules: RulesExplained }): VNode {
  return (
    <>
      {visible(detail)}
      {text !== undefined && (
        <figure>
          <figcaption>The rule as it stood:</figcaption>
          <pre>{visible(text.trimEnd())}</pre>
        </figure>
      )}
      {applied && <Because cause={applied} />}
    </>
  );
}

function Verdict({ verdict, reason }: { verdict: string; reason?: string | undefined }): VNode {
  if (reason === "approval_required") return <Badge word="hold" />;
  return (
    <>
      <Badge word={verdict} /> {reason && `(${inWords(reason)})`}
    </>
  );
}

function Request({ request }: { request: RequestExplained }): VNode {
  const { kind, name, env, file, checks, proposal, rules, charge } = request;
  const refusal = proposal === "allow" ? undefined : proposal;
  return (
    <>
      <h4>
        Request for <ResourceLink kind={kind} name={name} /> {env && <span class="muted">as {env}</span>}
        {file && <span class="muted">as the file {file}</span>}
      </h4>
      <Checks checks={checks} />
      <Facts
        facts={{
          Proposal: proposal && <Verdict verdict={refusal ? "refuse" : "allow"} reason={refusal} />,
          Rules: rules && <Rules rules={rules} />,
          Verdict: <Verdict {...request} />,
          Charge: charge && `one call; ${charge.spent}${charge.budget ? ` of ${charge.budget}` : ""} spent`,
        }}
      />
    </>
  );
}

function Approval({ record }: { record: ApprovalExplained }): VNode {
  const { approval, state, requester, request, policies, approvers, not_counted, break_glass, denied_by } = record;
  return (
    <>
      <h3>
        Approval <ApprovalLink approval={approval} />
      </h3>
      <Facts
        facts={{
          Now: <Badge word={state} />,
          "Asked by": visible(requester),
          To: visible(request),
          Policy: policies.join(", "),
          "Approved by": approvers.length > 0 ? <PeopleLinks people={approvers} /> : undefined,
          "No longer counted": not_counted.map(({ why }) => why).join("; ") || undefined,
          "Denied by": denied_by && <PersonLink person={denied_by} />,
          "Broke glass": break_glass && <PersonLink person={break_glass} />,
          Trace: <a href={href("trace", { approval })}>Its events</a>,
        }}
      />
    </>
  );
}

export function Decision({ decision }: { decision: Explanation }): VNode {
  const { kind, checks, requests, outcome, fixes, approvals } = decision;
  return (
    <div class="decision">
      {requests.map(
        ({ position, rules }) =>
          rules?.note !== undefined && (
            <p key={position} class="warning">
              {visible(rules.detail)}. Its reason: <q>{visible(rules.note)}</q>
            </p>
          ),
      )}
      {approvals?.map((record) => (
        <Approval key={record.approval} record={record} />
      ))}
      <h3>Checks of the {kind}</h3>
      <Checks checks={checks} />
      {requests.map((request) => (
        <Request key={request.position} request={request} />
      ))}
      <h4>Outcome</h4>
      <p>
        <Verdict {...decision} />
      </p>
      {outcome.map((line) => (
        <p key={line}>{visible(line)}</p>
      ))}
      {fixes.length > 0 && <h4>{approvals ? "What to do next" : "What would let it through"}</h4>}
      {fixes.map(({ text, command }) => (
        <div key={text}>
          <p>{visible(text)}</p>
          {command && <pre>{visible(command)}</pre>}
        </div>
      ))}
    </div>
  );
}
