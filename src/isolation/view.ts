import { statSync } from "node:fs";
import { findProgram, type ProgramProblem } from "../sandbox-cli/program.js";
import type { Mount } from "./mounts.js";
import { contains, realPath } from "./paths.js";
import { privateFolder, terminalInside } from "./protocol.js";
import { systemPaths } from "./system-paths.js";

export interface ViewOptions {
  /** Of two at one path, the later counts. */
  readonly mounts: readonly Mount[];
  /** Files and folders that stay out of sight, even if they lie in what is mounted or among the system's programs. */
  readonly hidden: readonly string[];
  /** Where the work gets an empty folder, in memory. */
  readonly home?: string | undefined;
}

/** What one run adds to a view. */
export interface Additions {
  /** The launcher's own files and sockets. */
  readonly shared?: readonly string[] | undefined;
  readonly terminal?: string | undefined;
}

/** One of bubblewrap's options, whose last argument is a path inside. */
type Step = readonly [option: string, ...rest: (string | Mount)[], path: string];

const depthOf = (step: Step): number => String(step.at(-1)).split("/").length;

/** The files that isolated work sees: an empty root, the system's programs, and its mounts. */
export class View {
  readonly #options: ViewOptions;
  readonly #system: { readonly path: string; readonly real: string }[];

  constructor(options: ViewOptions) {
    this.#options = options;
    const all = systemPaths().map((path) => ({ path, real: realPath(path) }));
    this.#system = all.filter(({ real }) => options.home === undefined || !contains(real, options.home));
  }

  /** The mount through which the work sees a real path. */
  mountOf(path: string): Mount | undefined {
    const around = this.#options.mounts.filter((mount) => contains(mount.path, path));
    return around.sort((one, other) => one.path.length - other.path.length).at(-1);
  }

  readonly isMounted = (path: string): boolean => this.mountOf(path) !== undefined;

  /** Looks a program up as the work would. */
  findProgram(program: string, searchPath: string, cwd: string): string | ProgramProblem {
    const folders = searchPath.split(":").filter((folder) => !folder.startsWith("/") || this.#shows(folder));
    const found = findProgram(program, folders.join(":"), cwd);
    if (typeof found !== "string" || this.#shows(found)) return found;
    return { exitCode: 127, message: `${JSON.stringify(program)} was not found among what isolated work sees.` };
  }

  /** bubblewrap's arguments, in which a mount stands for its descriptor. */
  arguments({ shared = [], terminal }: Additions = {}): (string | Mount)[] {
    const { mounts, home } = this.#options;
    const steps: Step[] = [
      ["--proc", "/proc"],
      ["--dev", "/dev"],
      ...["/tmp", "/var/tmp", privateFolder, ...(home === undefined ? [] : [home])].map(
        (path): Step => ["--tmpfs", path],
      ),
      ...this.#systemSteps(),
      ...mounts.map((mount): Step => [mount.writable ? "--bind-fd" : "--ro-bind-fd", mount, mount.path]),
      ...this.#hidingSteps(),
      ...shared.map((path): Step => ["--ro-bind", path, path]),
      ...(terminal === undefined ? [] : [["--dev-bind", terminal, terminalInside] as const]),
    ];
    // A mount covers what was put below it earlier.
    return [...steps.sort((one, other) => depthOf(one) - depthOf(other)).flat(), "--remount-ro", "/"];
  }

  #isBound(real: string): boolean {
    return this.isMounted(real) || this.#system.some((each) => contains(each.real, real));
  }

  #shows(path: string): boolean {
    const named = this.#isBound(path) || this.#system.some((each) => contains(each.path, path));
    return named && this.#isBound(realPath(path));
  }

  #systemSteps(): Step[] {
    const reals = [...new Set(this.#system.map(({ real }) => real))];
    const outermost = reals.filter((real) => !reals.some((other) => other !== real && contains(other, real)));
    return [
      ...outermost.filter((real) => !this.isMounted(real)).map((real): Step => ["--ro-bind", real, real]),
      ...this.#system
        .filter(({ path }) => !this.#isBound(path))
        .map(({ path, real }): Step => ["--symlink", real, path]),
    ];
  }

  #hidingSteps(): Step[] {
    return this.#options.hidden.map(realPath).flatMap((path): Step[] => {
      const found = this.#isBound(path) ? statSync(path, { throwIfNoEntry: false }) : undefined;
      if (found === undefined) return [];
      return [found.isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path]];
    });
  }
}
