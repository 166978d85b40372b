import { readFileSync } from "node:fs";

/** One line of the report. `against` is what `value` is compared with. */
export interface Figure {
  measure: string;
  value: number;
  against?: number;
}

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
  line(title, "value", "against", "ratio");
  for (const { measure, value, against } of figures) {
    line(`  ${measure}`, rounded(value), rounded(against), against === undefined ? "" : (value / against).toFixed(2));
  }
}
