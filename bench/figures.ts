import { readFileSync } from "node:fs";

/** One line of the report. `against` is what `value` is compared with. */
export interface Figure {
  measure: string;
  value: number;
  against?: number;
  /** For the ratio if the figure is a comparison, and otherwise for its value. */
  target?: Target;
}

export interface Target {
  text: string;
  isMet(measured: number): boolean;
}

export const atLeast = (least: number): Target => ({ text: `>= ${rounded(least)}`, isMet: (n) => n >= least });
export const atMost = (most: number): Target => ({ text: `<= ${rounded(most)}`, isMet: (n) => n <= most });

export async function timed(work: () => Promise<unknown>) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** A process's resident memory now, or the most that it has had. Linux only. */
export function memoryMiB(pid: number, which: "VmRSS" | "VmHWM" = "VmRSS") {
  return Number(new RegExp(`${which}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

function rounded(value: number | undefined) {
  return (
    value?.toLocaleString("en-US", {
      maximumSignificantDigits: value >= 1000 ? undefined : 3,
      maximumFractionDigits: 0,
    }) ?? ""
  );
}

export function printFigures(title: string, figures: Figure[]) {
  const line = (measure: string, ...cells: string[]) =>
    console.log(measure.padEnd(66) + cells.map((cell) => cell.padStart(10)).join(""));
  console.log();
  line(title, "value", "against", "ratio", "target");
  for (const figure of figures) {
    const { measure, value, against, target } = figure;
    const ratio = against === undefined ? undefined : value / against;
    // A comparison whose other side is missing has no verdict.
    const measured = "against" in figure ? ratio : value;
    const verdict = target && measured !== undefined ? [target.text, target.isMet(measured) ? "met" : "MISSED"] : [];
    line(`  ${measure}`, rounded(value), rounded(against), ratio?.toFixed(2) ?? "", ...verdict);
  }
}
