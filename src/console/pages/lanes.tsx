import type { ComponentChildren, VNode } from "preact";
import type { Buckets, Span, Tick, TimelineAnswer } from "#built/audit/views.js";
import { counted, sum, utc, versionLabel, visible } from "../format.js";
import { bucketLabel, bucketStart } from "../parts/time-axis.js";
import { href, type Query } from "../route.js";

const axisLabels = 4;

export const laneKeys = { held: "Standing grant", paused: "Disabled", tick: "Handed over" };

function percent(share: number): string {
  return `${100 * Math.min(1, Math.max(0, share))}%`;
}

function shareOf(buckets: Buckets, at: string): number {
  return (Date.parse(at) - bucketStart(buckets, 0)) / (buckets.count * buckets.seconds * 1000);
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
  const share = (at: string): number => shareOf(buckets, at);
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

export function Lanes({ subject, timeline }: { subject: Query; timeline: TimelineAnswer }): VNode {
  const { buckets, versions, policies, holders, rules, feeds, servers } = timeline;
  const most = Math.max(
    1,
    ...[...holders, ...rules, ...servers].flatMap(({ ticks }) => Math.max(0, ...ticks.map(({ count }) => count))),
  );
  // A tick stands at its own time, since the middle of its bucket may lie under another version.
  const drawn = (ticks: readonly Tick[], noun: string): VNode[] =>
    ticks.map((tick) => (
      <i
        key={`${tick.first.position} ${versionLabel(tick)}`}
        class="tick"
        style={{ left: percent(shareOf(buckets, tick.first.at)), height: percent(0.3 + (0.5 * tick.count) / most) }}
        title={`${counted(tick.count, noun)} of ${versionLabel(tick)}, from ${utc(tick.first.at)} UTC`}
      />
    ));
  const labelled = Array.from({ length: axisLabels }, (_, at) => Math.floor((at * buckets.count) / axisLabels));
  return (
    <div class="lanes">
      {byScope("Version", versions).map(([name, rows]) => (
        <Lane key={name} name={name}>
          {rows.map((row) => (
            <Bar
              key={row.began.position}
              buckets={buckets}
              span={row}
              tone={row.cause === "revoked" ? "bad" : "plain"}
              label={`${versionLabel(row)}${row.cause === "revoked" ? ", revoked" : ""}`}
            />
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
      {holders.map(({ principal, grants, disablings, releases, used, ticks }) => (
        <Lane
          key={principal}
          name={<a href={href("trace", { principal, ...subject })}>{principal}</a>}
          total={used > 0 && sum(releases) === 0 ? counted(used, "use") : counted(sum(releases), "release")}
        >
          {grants.map((grant) => (
            <Bar key={`${grant.began.position} ${grant.verb}`} buckets={buckets} span={grant} tone="held" />
          ))}
          {disablings.map((span) => (
            <Bar key={span.began.position} buckets={buckets} span={span} tone="paused" label="disabled" />
          ))}
          {drawn(ticks, "release")}
        </Lane>
      ))}
      {rules.map(({ rule, ticks }) => (
        <Lane
          key={rule}
          name={<a href={href("trace", { ...subject, rule, type: "SecretUsed" })}>the rule {visible(rule)}</a>}
          total={counted(sum(ticks.map(({ count }) => count)), "use")}
        >
          {drawn(ticks, "use")}
        </Lane>
      ))}
      {feeds.map(({ feed, ticks }) => (
        <Lane
          key={feed}
          name={<a href={href("trace", { ...subject, type: "FeedSecretUsed" })}>the feed {feed}</a>}
          total="until replaced"
        >
          {drawn(ticks, "use")}
        </Lane>
      ))}
      {servers.map(({ server, ticks }) => (
        <Lane
          key={server}
          name={<a href={href("incident", subject)}>leases at {visible(server)}</a>}
          total={counted(sum(ticks.map(({ count }) => count)), "use")}
        >
          {drawn(ticks, "use")}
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
