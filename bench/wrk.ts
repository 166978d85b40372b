import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { start } from "../test/support/processes.js";
import { scratch } from "../test/support/scratch.js";

const script = fileURLToPath(new URL("wrk.lua", import.meta.url));

export const seconds = Number(process.env.BENCH_SECONDS ?? 5);
export const rounds = Number(process.env.BENCH_ROUNDS ?? 3);

export interface Load {
  url: string;
  method: string;
  header: string;
  /** Sent in turn, in `header` or, if that is empty, in place of `TOKEN` in the body. */
  tokens: string[];
  /** Each `#` becomes a number that is new for each request. */
  body?: string;
  connections: number;
  /** A new connection for each request. */
  reconnects?: boolean;
}

/** One run of wrk. Any failed request ends the benchmark, so that a refusal is never counted as a release. */
export async function wrk(
  { url, method, header, tokens, body = "", connections, reconnects }: Load,
  duration = seconds,
) {
  const file = join(scratch(), "tokens");
  writeFileSync(file, tokens.join("\n"));
  const flags = ["-t1", `-c${connections}`, `-d${duration}s`, "--timeout", "10s", "-s", script];
  if (reconnects) flags.push("-H", "Connection: close");
  const { stdout, stderr } = await start("wrk", [...flags, url, "--", file, method, header, body]).ended;
  const run = JSON.parse(/^\{.*\}$/m.exec(stdout)?.[0] ?? "null");
  if (run === null || run.errors > 0) throw new Error(`The load on ${url} failed:\n${stdout}${stderr}`);
  return run as { requests: number; seconds: number; p50Ms: number; p99Ms: number };
}

export function median(values: number[]) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

/** The median of each figure, over the rounds. */
export function medians<Figures extends Record<string, number>>(runs: Figures[]) {
  const names = Object.keys(runs[0]);
  return Object.fromEntries(names.map((name) => [name, median(runs.map((run) => run[name]))])) as Figures;
}
