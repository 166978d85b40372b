import type { ComponentChildren, VNode } from "preact";
import type { Buckets, Span, TimelineAnswer } from "#built/audit/views.js";
import { counted, sum, utc, versionLabel } from "../format.js";
import { bucketLabel, bucketStart } from "../parts/time-axis.js";
import { href } from "../route.js";

const axisLabels = 4;

function percent(share: number): string {
  return `${100 * Math.min(1, Math.max(0, share))}%`;
}

function Bar({
  buckets,
  span,
  tone,
  label = "",
}: {
  buckets: Buckets;
  span: Span;
  tone: string;
  label?: string;
}): VNode {
  const [start, end] = [bucketStart(buckets, 0), bucketStart(buckets, buckets.count)];
  const share = (at: string): number => (Date.parse(at) - start) / (end - start);
  const { began, ended } = span;
  const style = { left: percent(share(began.at)), right: percent(ended ? 1 - share(ended.at) : 0) };
  const title = `${label} from ${utc(began.at)}${ended ? ` to ${utc(ended.at)}` : ""} UTC`.trim();
  return (
    <span class={`span ${tone}`} style={style} title={title}>
      {label}
    </span>
  );
}

function Lane({
  name,
  total,
  children,
}: {
  name: ComponentChildren;
  total?: string;
  children: ComponentChildren;
}): VNode {
  return (
    <div class="lane">
      <span>{name}</span>
      <div class="track">{children}</div>
      <span class="muted">{total}</span>
    </div>
  );
}

/** A tenant's secret and a stack's own may have one name, and each has its lane. */
function byScope<Row extends { scope: string }>(title: string, rows: readonly Row[]): [string, Row[]][] {
  return [...new Set(rows.map(({ scope }) => scope))].map((scope) => [
    scope === "tenant" ? title : `${title} (${scope})`,
    rows.filter((row) => row.scope === scope),
  ]);
}

export function Lanes({ secret, timeline }: { secret: string; timeline: TimelineAnswer }): VNode {
  const { buckets, versions, policies, holders } = timeline;
  const most = Math.max(1, ...holders.flatMap(({ releases }) => releases));
  const tick = (count: number, at: number): VNode | false =>
    count > 0 && (
      <i
        key={at}
        class="tick"
        style={{ left: percent((at + 0.5) / buckets.count), height: percent(0.3 + (0.5 * count) / most) }}
        title={`${counted(count, "release")}, ${bucketLabel(buckets, at)} UTC`}
      />
    );
  const labelled = Array.from({ length: axisLabels }, (_, at) => Math.floor((at * buckets.count) / axisLabels));
  return (
    <div class="lanes">
      {byScope("Version", versions).map(([name, rows]) => (
        <Lane key={name} name={name}>
          {rows.map((row) => (
            <Bar key={row.began.position} buckets={buckets} span={row} tone="plain" label={versionLabel(row)} />
          ))}
        </Lane>
      ))}
      {byScope("Pull policy", policies).map(([name, rows]) => (
        <Lane key={name} name={name}>
          {rows.map((row) => (
            <Bar
              key={row.began.position}
              buckets={buckets}
              span={row}
              tone={row.pull === "any" ? "warn" : "plain"}
              label={row.pull}
            />
          ))}
        </Lane>
      ))}
      {holders.map(({ principal, grants, releases }) => (
        <Lane
          key={principal}
          name={<a href={href("trace", { principal, secret })}>{principal}</a>}
          total={counted(sum(releases), "release")}
        >
          {grants.map((grant) => (
            <Bar key={grant.began.position} buckets={buckets} span={grant} tone="held" />
          ))}
          {releases.map(tick)}
        </Lane>
      ))}
      <Lane name={<span class="muted">UTC</span>}>
        {[...new Set(labelled)].map((at) => (
          <span key={at} class="axis" style={{ left: percent(at / buckets.count) }}>
            {bucketLabel(buckets, at)}
          </span>
        ))}
      </Lane>
    </div>
  );
}
