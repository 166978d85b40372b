import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Run, TreeAnswer } from "#built/audit/views.js";
import { counted, figure, utc } from "../format.js";
import { LeaseLine } from "../parts/leases.js";
import { Badge, EventLink, PrincipalLink, Sentence } from "../parts/marks.js";
import { Loaded, Panel } from "../parts/panel.js";
import { BudgetBar, budgetLeft, TimeLeft } from "../parts/runs.js";
import { href } from "../route.js";
import { useAnswer } from "../use-answer.js";
import { useInView } from "../use-in-view.js";

interface BranchProps {
  readonly run: Run;
  readonly tree: TreeAnswer;
  readonly asked: string;
}

function Ending({ run: { end, expires_at }, tree }: Omit<BranchProps, "asked">): VNode {
  if (end === undefined) {
    return (
      <p>
        <Badge word="live" /> <TimeLeft until={expires_at} now={tree.now} /> left
      </p>
    );
  }
  const ancestor = tree.items.find(({ grant }) => grant === end.through);
  return (
    <>
      <p>
        <Badge word={end.cause} /> {end.through && `with ${ancestor?.run ?? end.through}, `}
        {utc(end.at)} UTC <EventLink position={end.position} />
      </p>
      {ancestor === undefined && (
        <p class="muted">
          <Sentence text={end.story ?? ""} />
        </p>
      )}
    </>
  );
}

function Branch({ run, tree, asked }: BranchProps): VNode {
  const { grant, generation, node_class, allow, minted, used, carved } = run;
  const children = tree.items.filter(({ parent }) => parent === grant);
  const omitted = run.children - children.length;
  return (
    <li>
      <div class="node" aria-current={grant === asked}>
        <div>
          <p>
            <b>{run.run}</b> <PrincipalLink {...run} />
          </p>
          <p class="muted">
            May open {allow.join(", ")}; {node_class} node; generation {generation}
            {run.isolated && "; isolated, its launcher says"}
          </p>
          <p class="links">
            <EventLink position={minted.position}>Minted {utc(minted.at)} UTC</EventLink>
            <a href={href("trace", { grant })}>Trace</a>
            <a href={href("incident", { grant })}>Investigate</a>
          </p>
        </div>
        <div>
          <BudgetBar run={run} />
          <p class="muted">
            {figure(used)} spent, {carved > 0 && `${figure(carved)} carved, `}
            {budgetLeft(run)}
          </p>
        </div>
        <div>
          <Ending run={run} tree={tree} />
          {run.leases?.map((lease) => (
            <LeaseLine key={lease.id} lease={lease} />
          ))}
        </div>
      </div>
      {run.children > 0 && (
        <ul>
          {children.map((child) => (
            <Branch key={child.grant} run={child} tree={tree} asked={asked} />
          ))}
          {omitted > 0 && (
            <li class="warning">
              {counted(omitted, "more grant")} did not fit.{" "}
              <a href={href("trace", { grant, type: "RunGrantNarrowed" })}>Find them in the trace.</a>
            </li>
          )}
        </ul>
      )}
    </li>
  );
}

export function GrantTree({ grant, legend }: { grant: string; legend: VNode }): VNode {
  const answer = useAnswer("audit/tree", { grant });
  const frame = useInView<HTMLDivElement>(answer.data && grant, "[aria-current=true]");
  // It opens above the list that it was chosen from.
  useEffect(() => frame.current?.focus(), []);
  return (
    <div ref={frame} tabIndex={-1}>
      <Panel title="Tree" tools={legend}>
        <Loaded answer={answer}>
          {(tree) => <ul class="tree">{tree.items[0] && <Branch run={tree.items[0]} tree={tree} asked={grant} />}</ul>}
        </Loaded>
      </Panel>
    </div>
  );
}
