import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { isAlive, procFile, signal } from "../../src/lifecycle/processes.js";
import { Worker } from "../../src/lifecycle/worker.js";
import { atEnd } from "../support/clean-up.js";
import { start, txcoBin } from "../support/processes.js";
import { scratch } from "../support/scratch.js";
import { eventually, ledgerCrew, team } from "./support.js";

/** Notes each TERM in a file, and then ends. */
export const politeProgram = 'trap "echo TERM >> signals; exit 0" TERM; : > started; sleep 300 & wait';
/** Notes each TERM, and carries on. */
export const stubbornProgram = 'trap "echo TERM >> signals" TERM; : > started; while :; do sleep 1 & wait; done';

/** The worker that a host's folder has a record of, with its processes as they are now. */
function handleOf(folder, project) {
  const local = Worker.open(folder);
  const ids = {
    watcher: local.read("watcher"),
    leader: local.read("placement")?.leader,
    program: local.read("program"),
  };
  const known = Object.entries(ids).filter(([, id]) => id !== undefined);
  atEnd(() => {
    for (const [, id] of known) signal(id, "SIGKILL");
  });
  const alive = () => known.filter(([, id]) => isAlive(id)).map(([name]) => name);
  return {
    ...ids,
    local,
    alive,
    signals: () => (existsSync(join(project, "signals")) ? readFileSync(join(project, "signals"), "utf8") : ""),
    gone: () => eventually(() => expect(alive()).toEqual([])),
    async kill(name) {
      signal(ids[name], "SIGKILL");
      await eventually(() => expect(alive()).not.toContain(name));
    },
  };
}

/** A team whose workers are real. Its host has a data folder of its own, and reaches the chassis at `url`. */
export async function hostCrew(node, { url = node.url, env: shared } = {}) {
  const crew = await ledgerCrew(node);
  const project = scratch();
  const data = join(scratch(), "host");
  const seatFile = ({ token }) => {
    const path = join(scratch(), "seat");
    writeFileSync(path, JSON.stringify({ url, tenant: crew.tenant, token }));
    return path;
  };
  const own = { TXCO_DATA: data, TXCO_SEAT: seatFile(crew.lead), ...shared };
  const begin = (args, { env, ...options } = {}) =>
    start(txcoBin, ["--json", "agent", ...args], { cwd: project, env: { ...own, ...env }, ...options });
  const agent = async (args, options) => {
    const ended = await begin(args, options).ended;
    return { ...ended, json: ended.stdout ? JSON.parse(ended.stdout) : undefined };
  };
  const folders = () => {
    const workers = join(data, "agents", "workers");
    return existsSync(workers) ? readdirSync(workers).map((spawn) => join(workers, spawn)) : [];
  };
  const current = () => handleOf(folders().at(-1), project);
  const spawnArgs = ({ flags = [], program = politeProgram } = {}) => [
    "spawn",
    team,
    "worker",
    ...flags,
    "--",
    "sh",
    "-c",
    program,
  ];

  return {
    ...crew,
    ...{ project, data, seatFile, begin, agent, folders, current, spawnArgs },
    started: () => existsSync(join(project, "started")),
    /** Answers once the program has set its traps. */
    async launch({ env, ...what } = {}) {
      for (const mark of ["started", "signals"]) rmSync(join(project, mark), { force: true });
      const { code, stderr, json } = await agent(spawnArgs(what), { env });
      expect(code, stderr).toBe(0);
      const worker = { ...current(), spawned: json };
      await eventually(() => expect(readdirSync(project)).toContain("started"));
      return worker;
    },
    despawn: (flags = [], options) => agent(["despawn", team, "worker", ...flags], options),
    recover: (options) => agent(["recover", team, "worker"], options),
  };
}

/** Empty for a process that has ended. */
export function commandLinesOf(processes) {
  return processes.map(({ pid }) => procFile(pid, "cmdline") ?? "").join("");
}
