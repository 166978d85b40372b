// Importing a built-in loads all of its lazy parts, which the launcher would pay for on every start.
const { accessSync, constants, statSync } = process.getBuiltinModule("node:fs");
const { resolve } = process.getBuiltinModule("node:path");

const defaultSearchPath = "/usr/local/bin:/usr/bin:/bin";

export interface ProgramProblem {
  exitCode: 126 | 127;
  message: string;
}

/** Looks a program up as `execvp` does. Answers its absolute path, or why it cannot be started. */
export function findProgram(program: string, searchPath = defaultSearchPath, cwd = "."): string | ProgramProblem {
  const named = JSON.stringify(program);
  const isPath = program.includes("/");
  const folders = isPath ? [""] : searchPath.split(":");
  let problem: ProgramProblem = {
    exitCode: 127,
    message: `${named} was not found. Check ${isPath ? "the path" : "its spelling and PATH"}.`,
  };
  for (const folder of folders) {
    const path = resolve(cwd, folder, program);
    if (!allows(path, constants.F_OK)) continue;
    if (!statSync(path).isFile()) {
      if (isPath) problem = { exitCode: 126, message: `${named} is not a file. Name the program itself.` };
    } else if (allows(path, constants.X_OK)) {
      return path;
    } else {
      problem = { exitCode: 126, message: `${named} is not executable. Allow it with chmod +x.` };
    }
  }
  return problem;
}

function allows(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}
