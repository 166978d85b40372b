/** A variable that cannot reach a program with exactly its bytes. The message never holds the value. */
export class VariableError extends Error {
  constructor(
    readonly code: "nul" | "bad_name" | "too_large",
    message: string,
  ) {
    super(message);
  }

  /** What `txco sandbox` and `txco run` exit with. */
  get exitCode(): 65 | 126 {
    return this.code === "too_large" ? 126 : 65;
  }
}

/** Shells reject or alter these, and some print the value as they do. */
export const shellOwned: ReadonlySet<string> = new Set(
  `_ BASHOPTS BASHPID BASH_ALIASES BASH_ARGC BASH_ARGV BASH_CMDS BASH_COMMAND BASH_COMPAT BASH_LINENO BASH_SOURCE
  BASH_SUBSHELL BASH_VERSINFO BASH_XTRACEFD DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME GROUPS HISTCMD IFS
  LINENO OPTIND PIPESTATUS PPID PWD RANDOM SECONDS SHELLOPTS SHLVL SRANDOM UID`.split(/\s+/),
);

export function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

export function checkVariable(name: string, value: Buffer): void {
  if (!/^[A-Za-z_]\w*$/.test(name) || shellOwned.has(name)) {
    const message = `${JSON.stringify(name)} is not a variable that a shell passes on unchanged. Use another name.`;
    throw new VariableError("bad_name", message);
  }
  if (value.includes(0)) {
    throw new VariableError("nul", `${name} holds a NUL byte, which no variable can. Store it encoded, as base64 say.`);
  }
}

/**
 * A script for a shell whose arguments are the command: it exports `variables` and becomes the program that was
 * found at `path`. The `exec` comes last, so a script that is cut short starts nothing.
 */
export function execScript(variables: ReadonlyMap<string, Buffer>, program: string, path: string): Buffer {
  let exports = "";
  for (const [name, value] of variables) {
    checkVariable(name, value);
    exports += `export ${name}=${quote(value.toString("latin1"))}\n`;
  }
  // The program keeps the name it was called by, unless the shell would take that name for something else.
  const byPath = variables.has("PATH") || program.startsWith("-");
  const exec = byPath ? `shift\nexec ${quote(path)} "$@"\n` : 'exec "$@"\n';
  return Buffer.concat([Buffer.from(exports, "latin1"), Buffer.from(exec)]);
}
