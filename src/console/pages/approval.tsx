import type { VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { approvalPage, votesInWords } from "#built/wording/approval-page.js";
import { call, type OpResult } from "../api.js";
import { nextPoll } from "../changes.js";
import { inWords, visible } from "../format.js";
import { Badge } from "../parts/marks.js";
import { Heading, Loaded, Panel, Problem } from "../parts/panel.js";
import { href } from "../route.js";
import { useLoaded } from "../use-answer.js";
import { VisitorContext } from "../visitor.js";

type Detail = OpResult<"approval/show">;

/** Names below the top level are the user's own, such as a sandbox's, and stay as they are. */
function Rows({ of, label = (name) => name }: { of: object; label?: (name: string) => string }): VNode {
  const shown = (value: unknown): VNode | VNode[] => {
    if (Array.isArray(value)) return value.map((item, at) => <div key={at}>{shown(item)}</div>);
    return typeof value === "object" && value !== null ? <Rows of={value} /> : <span>{visible(`${value}`)}</span>;
  };
  return (
    <dl class="bound">
      {Object.entries(of).map(
        ([name, value]) =>
          value !== undefined && (
            <div key={name}>
              <dt>{visible(label(name))}</dt>
              <dd>{shown(value)}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** On a small screen, what is asked for comes before the long rows that only identify it. */
function rowsOf(approval: Detail): object {
  const {
    state: _state,
    asks_to: _summary,
    id,
    claims,
    digest,
    ...terms
  } = approvalPage(approval) as Record<string, unknown>;
  return { ...terms, claims, id, digest };
}

function Ballot({ approval, voted }: { approval: Detail; voted: () => void }): VNode {
  const { id, digest, state, cannot_vote, votes } = approval;
  const { person } = useContext(VisitorContext);
  const [reason, setReason] = useState("");
  const [sending, setSending] = useState(false);
  const [problem, setProblem] = useState<string>();
  const vote = async (verb: "approve" | "deny"): Promise<void> => {
    setSending(true);
    setProblem(undefined);
    try {
      await call(`approval/${verb}`, { id, digest, reason: reason.trim() || undefined });
      voted();
    } catch (error) {
      setProblem((error as Error).message);
    }
    setSending(false);
  };

  const hasApproved = votes.some((cast) => cast.person === person);
  // Whoever approved may still change their mind, until the approval is used.
  const mayApprove = person !== undefined && state === "pending" && cannot_vote === undefined;
  const mayDeny = hasApproved || (person !== undefined && cannot_vote === undefined);
  return (
    <div class="ballot">
      {problem && <Problem message={problem} />}
      {hasApproved && <p role="status">You approved this.</p>}
      {!hasApproved && cannot_vote && <p role="status">You cannot vote: {visible(cannot_vote)}.</p>}
      {mayDeny && (
        <>
          <label for="reason">Your reason, if you want to give one</label>
          <input id="reason" value={reason} onInput={({ currentTarget }) => setReason(currentTarget.value)} />
          <div>
            <button type="button" disabled={sending} onClick={() => vote("deny")}>
              Deny
            </button>
            {mayApprove && (
              <button type="button" class="primary" disabled={sending} onClick={() => vote("approve")}>
                Approve
              </button>
            )}
          </div>
        </>
      )}
    </div>
  );
}

/** One request, with the same rows as `txco approval show`. The buttons come after all of them. */
export function Approval({ id }: { id: string }): VNode {
  const answer = useLoaded(id, (signal) => call("approval/show", { id }, signal), nextPoll);
  const { may_read } = useContext(VisitorContext);
  return (
    <div class="approval">
      <Heading title="Approval" tools={<a href={href("approvals")}>All approvals</a>} />
      <Loaded answer={answer}>
        {(approval) => (
          <>
            <Panel title="The request" about={visible(approval.summary)} tools={<Badge word={approval.state} />}>
              <Rows of={rowsOf(approval)} label={inWords} />
              {may_read && (
                <p class="pager">
                  <a href={href("trace", { run: approval.run })}>The run's trace</a>
                </p>
              )}
            </Panel>
            {["pending", "approved"].includes(approval.state) && (
              <Panel title="Your vote" about={`Votes so far: ${votesInWords(approval)}`}>
                <Ballot approval={approval} voted={answer.retry} />
              </Panel>
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}
