import { dirname, isAbsolute } from "node:path";
import { probe } from "../../isolation/bubblewrap.js";
import { bubblewrapMissing } from "../../isolation/errors.js";
import { IsolatedProcess } from "../../isolation/isolated-process.js";
import { contains, realPath } from "../../isolation/paths.js";
import { terminalInside } from "../../isolation/protocol.js";
import { Provisions } from "../../isolation/provisions.js";
import { systemPaths, systemSearchPath } from "../../isolation/system-paths.js";
import { View } from "../../isolation/view.js";
import { findProgram } from "../../sandbox-cli/program.js";
import { dataFolder } from "../../system/data-folder.js";
import type { Bases } from "../../system/placed-files.js";
import { CliError } from "../io/errors.js";
import type { Job, JobOptions } from "../run/job.js";
import { openChosenMounts, privateFolders } from "./chosen-mounts.js";
import type { IsolationFlags } from "./isolation-flags.js";
import { dataFoldersInUse } from "./running-chassis.js";

const alwaysInherited = /^(TERM|LANG|LANGUAGE|LC_[A-Z]+)$/;
/** Each names a file that holds the caller's authority. */
const secretFileVariables = ["TXCO_SEAT", "TXCO_ID_TOKEN_FILE", "TXCO_SECRET_MASTER_KEY", "TXCO_TLS_KEY"];

/** What decides an isolation. It is plain data, so that `agent spawn` can send it to a leader. */
export interface IsolationTerms extends Pick<IsolationFlags, "mount" | "passEnv"> {
  readonly cwd: string;
  /** The data folders that the caller knows of, and those that are in use. */
  readonly data: readonly string[];
  readonly hidden: readonly string[];
}

export function isolationTerms(
  { mount, passEnv }: IsolationFlags,
  cwd: string,
  named: readonly (string | undefined)[],
): IsolationTerms {
  const hidden = secretFileVariables.flatMap((name) => process.env[name] || []).map(realPath);
  const data = [...named.map((folder) => dataFolder(folder)), dataFolder(), dataFolder(undefined, {})].map(
    ({ root }) => root,
  );
  return { mount, passEnv, cwd, data: [...new Set([...data, ...dataFoldersInUse()])], hidden };
}

/** The fresh home takes the real one's place, so that a program finds what is mounted from there. */
function homeInside(): string {
  const { HOME = "" } = process.env;
  const home = isAbsolute(HOME) ? realPath(HOME) : "/";
  const taken = ["/proc", "/dev", "/usr", "/etc"].some((folder) => contains(folder, home));
  return taken || systemPaths().some((path) => path === home || dirname(path) === home) ? "/home/work" : home;
}

export interface TerminalUse {
  readonly path: string;
  readonly use: "controlling" | "job_control" | undefined;
}

/** The isolation of one program: what it sees and inherits, and the launcher's own ways in. */
export class Isolation {
  readonly #view: View;
  readonly #home: string;
  readonly provisions = new Provisions();
  readonly #terms: IsolationTerms;

  /** Checks all that can be checked before anything is minted or released. */
  static async prepare(terms: IsolationTerms, program: string): Promise<Isolation> {
    if (process.platform !== "linux") throw bubblewrapMissing();
    const isolation = new Isolation(terms);
    isolation.#checkProgram(program);
    await probe(isolation.#view);
    return isolation;
  }

  private constructor(terms: IsolationTerms) {
    const { cwd, mount = [], data, hidden } = terms;
    this.#terms = terms;
    this.#home = homeInside();
    this.#view = new View({
      mounts: openChosenMounts(cwd, mount, data),
      hidden: [...hidden, ...privateFolders(data).map(({ path }) => path)],
      home: this.#home,
    });
  }

  /** What the program gets of the variables that it would inherit without isolation. */
  variables(inherited: Record<string, string>): Record<string, string> {
    const { passEnv = [], cwd } = this.#terms;
    const passed = Object.entries(inherited).filter(([name]) => alwaysInherited.test(name) || passEnv.includes(name));
    return { PATH: systemSearchPath(), HOME: this.#home, PWD: cwd, ...Object.fromEntries(passed) };
  }

  /** What the paths of the sandboxes' files start from. */
  bases(dir: string): Bases {
    return { dir: realPath(dir), home: this.#home, isMounted: this.#view.isMounted };
  }

  async start({ argv, env, exactEnv, prelude, stdio }: JobOptions, terminal: TerminalUse | undefined): Promise<Job> {
    const order = { argv, env, prelude, cwd: this.#terms.cwd, terminal: terminal?.use };
    const { provisions } = this;
    const isolated = new IsolatedProcess(this.#view, { order, exactEnv, stdio, provisions, terminal: terminal?.path });
    const ids = await isolated.start();
    return { ...ids, terminalPath: terminalInside, ended: (whileStopped) => isolated.ended(whileStopped) };
  }

  #checkProgram(program: string): void {
    const { PATH = "" } = this.variables(process.env as Record<string, string>);
    const problem = this.#view.findProgram(program, PATH, this.#terms.cwd);
    if (typeof problem === "string") return;
    const outside = findProgram(program, process.env.PATH, this.#terms.cwd);
    if (typeof outside !== "string") throw new CliError("no_program", outside.message, outside.exitCode);
    const folders = [...new Set([dirname(outside), dirname(realPath(outside))])];
    const mounts = folders.filter((folder) => !this.#view.isMounted(folder)).map((folder) => `--mount ${folder}`);
    const flags = [...mounts, ...(program.includes("/") ? [] : ["--pass-env PATH"])].join(" ");
    throw new CliError("no_program", `isolated work would not find ${outside}. Add: ${flags}`, 127);
  }
}
