import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import type { ActivityAnswer, Buckets } from "#built/audit/views.js";
import { counted, figure, sum } from "../format.js";
import { go, href, type Query } from "../route.js";
import { barLabel, barPeriod, bucketStart } from "./time-axis.js";

const height = 210;
const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });
const wholeSteps = [0, 1, 2, 3, 4, 5, 6, 7, 8].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));

function colour(name: string): () => string {
  return () => getComputedStyle(document.body).getPropertyValue(name);
}

function bars(label: string, fill: string): uPlot.Series {
  const paths = uPlot.paths.bars?.({ size: [0.72, 28] });
  const value = (_plot: uPlot, count: number | null): string => (count === null ? "" : figure(Math.abs(count)));
  return { label, fill: colour(fill), width: 0, paths, points: { show: false }, value };
}

function timeLabels(_plot: uPlot, ticks: number[]): string[] {
  return ticks.map((tick) => {
    const [, day, month, year, time = ""] = new Date(tick * 1000).toUTCString().split(" ");
    if (!time.startsWith("00:00")) return time.slice(0, 5);
    return `${day} ${month}` === "01 Jan" ? `${month} ${year}` : `${Number(day)} ${month}`;
  });
}

function tally(releases = 0, refusals = 0): string {
  return `${counted(releases, "release")} and ${counted(refusals, "refusal")}`;
}

function optionsFor(buckets: Buckets, labelOf: (bar: number) => string, width: number): uPlot.Options {
  const font = `12px ${getComputedStyle(document.body).fontFamily}`;
  const axis = { stroke: colour("--muted"), font, ticks: { show: false } };
  const edges = [0, buckets.count].map((at) => bucketStart(buckets, at - 0.5) / 1000) as [number, number];
  return {
    width,
    height,
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    scales: {
      x: { range: () => edges },
      y: { range: (_plot, low, high) => [Math.min(low, -high / 8, -1) * 1.1, Math.max(high, 1) * 1.08] },
    },
    axes: [
      { ...axis, grid: { show: false }, size: 26, space: 80, values: timeLabels },
      {
        ...axis,
        grid: { stroke: colour("--line"), width: 1 },
        incrs: wholeSteps,
        space: 24,
        values: (_plot, ticks) => ticks.map((tick) => compact.format(Math.abs(tick))),
      },
    ],
    series: [
      { label: "Time (UTC)", value: (_plot, _time, _series, at) => (at === null ? "–" : labelOf(at)) },
      bars("Releases", "--series"),
      bars("Refusals", "--series-bad"),
    ],
  };
}

/** A position is more exact than its time, which other events may share. */
function tracedPeriod(activity: ActivityAnswer, asked: Query, bar: number): Query {
  const { from, to } = barPeriod(activity, bar);
  return {
    from: bar === 0 && asked.from?.startsWith("@") ? asked.from : from,
    to: bar === activity.buckets.count - 1 && asked.to?.startsWith("@") ? asked.to : to,
  };
}

/** Releases rise from the axis and refusals hang from it. A click or Enter opens a bar's stretch of the trace. */
export function ActivityChart({ activity, asked }: { activity: ActivityAnswer; asked: Query }): VNode {
  const { buckets, releases, refusals } = activity;
  const frame = useRef<HTMLDivElement>(null);
  const chart = useRef<uPlot>(null);
  const last = buckets.count - 1;
  const [pointed, setPointed] = useState<number | null>(null);
  const bar = Math.min(pointed ?? last, last);
  // The plot outlives an answer whose bars are the same, so that an update leaves the pointer where it is.
  const latest = useRef({ activity, asked });
  latest.current = { activity, asked };
  const trace = (at: number): void =>
    go(href("trace", tracedPeriod(latest.current.activity, latest.current.asked, at)));
  const labelOf = (at: number): string => barLabel(latest.current.activity, at);
  useLayoutEffect(() => {
    const element = frame.current as HTMLDivElement;
    const times = releases.map((_, at) => bucketStart(buckets, at) / 1000);
    const data: uPlot.AlignedData = [times, releases, refusals.map((count) => -count)];
    const hooks: uPlot.Hooks.Arrays = { setCursor: [({ cursor }) => setPointed(cursor.idx ?? null)] };
    const plot = new uPlot({ ...optionsFor(buckets, labelOf, element.clientWidth), hooks }, data, element);
    chart.current = plot;
    const drawn = new AbortController();
    darkScheme.addEventListener("change", () => plot.redraw(), drawn);
    plot.over.addEventListener("click", () => trace(plot.cursor.idx ?? 0));
    const resizes = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height }));
    resizes.observe(element);
    return () => {
      drawn.abort();
      resizes.disconnect();
      plot.destroy();
    };
  }, [JSON.stringify([buckets, releases, refusals])]);

  function pointAt(at: number): void {
    const plot = chart.current as uPlot;
    plot.setCursor({ left: plot.valToPos(bucketStart(buckets, at) / 1000, "x"), top: 0 });
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.altKey || event.metaKey) return;
    const to = { ArrowLeft: Math.max(bar - 1, 0), ArrowRight: Math.min(bar + 1, last), Home: 0, End: last }[event.key];
    if (event.key === "Enter") trace(bar);
    if (to === undefined) return;
    event.preventDefault();
    pointAt(to);
  }

  return (
    <div
      class="chart"
      ref={frame}
      tabIndex={0}
      role="slider"
      aria-label={`${tally(sum(releases), sum(refusals))}, over time`}
      aria-valuemin={0}
      aria-valuemax={last}
      aria-valuenow={bar}
      aria-valuetext={`${labelOf(bar)} UTC: ${tally(releases[bar], refusals[bar])}`}
      onFocus={() => pointed === null && pointAt(last)}
      onKeyDown={onKeyDown}
    />
  );
}
