import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Host } from "../../src/lifecycle/host.js";
import { identify, isAlive, procFile, signal } from "../../src/lifecycle/processes.js";
import { Worker } from "../../src/lifecycle/worker.js";
import { atEnd } from "../support/clean-up.js";
import { start, txcoBin } from "../support/processes.js";
import { scratch } from "../support/scratch.js";
import { eventually, ledgerCrew, team } from "./support.js";

/** Notes each TERM in a file, and then ends. */
export const politeProgram = 'trap "echo TERM >> signals; exit 0" TERM; : > started; sleep 300 & wait';
/** Notes each TERM, and carries on. */
export const stubbornProgram = 'trap "echo TERM >> signals" TERM; : > started; while :; do sleep 1 & wait; done';

function processesOf(local) {
  return { watcher: local.read("watcher"), leader: local.read("placement")?.leader, program: local.read("program") };
}

function killAll(ids) {
  for (const id of Object.values(ids)) if (id !== undefined) signal(id, "SIGKILL");
}

/** The worker that a host's folder has a record of, with its processes as they are now. */
function handleOf(local, project) {
  const ids = processesOf(local);
  const known = Object.entries(ids).filter(([, id]) => id !== undefined);
  atEnd(() => killAll(ids));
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
export async function hostCrew(node, { url = node.url, env: shared, data = join(scratch(), "host") } = {}) {
  const crew = await ledgerCrew(node);
  const project = scratch();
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
  // A test that fails midway, or starts a new watcher, has processes that no handle knows of.
  atEnd(() => {
    for (const worker of folders().flatMap((folder) => Worker.open(folder) ?? [])) killAll(processesOf(worker));
  });
  const current = () => handleOf(Worker.named(new Host(data), team, "worker").at(-1), project);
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
    /** The process whose pid the program wrote to this file. */
    noted(file) {
      const id = identify(Number(readFileSync(join(project, file), "utf8")));
      atEnd(() => signal(id, "SIGKILL"));
      return id;
    },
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
