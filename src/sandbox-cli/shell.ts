import { exactBytes } from "./exact-text.js";

/** A variable that cannot reach a program with exactly its bytes. The message never holds the value. */
export class VariableError extends Error {
  constructor(
    readonly code: "nul" | "bad_name" | "too_large" | "unquotable",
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

/** A shell that starts may set or drop these, but takes them back. bin/txco has the same list. */
export const shellResets: readonly string[] = ["IFS", "OLDPWD", "OPTIND", "PS1", "PS2", "PS4", "PWD"];

/** `txco sandbox` keeps these from its program, which can then open no more. */
export const grantVariables: readonly string[] = [
  "TXCO_RUN",
  "TXCO_RUN_GRANT",
  "TXCO_GRANT_SOCK",
  "TXCO_BIN",
  "TXCO_NODE",
];

const shellName = /^[A-Za-z_]\w*$/;

/** Whether a variable may not come through a shell as it went in. */
export function shellLoses(name: string): boolean {
  return !shellName.test(name) || shellResets.includes(name);
}

/** Those that a shell may have added, given the ones that it inherited. dash refuses to unset OPTIND, and exports none. */
export function shellAdded(inherited: readonly string[]): string[] {
  return shellResets.filter((name) => name !== "OPTIND" && !inherited.includes(name));
}

export function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

export function checkVariable(name: string, value: Buffer): void {
  if (!shellName.test(name) || shellOwned.has(name)) {
    const message = `${JSON.stringify(name)} is not a variable that a shell passes on unchanged. Use another name.`;
    throw new VariableError("bad_name", message);
  }
  if (value.includes(0)) {
    throw new VariableError("nul", `${name} holds a NUL byte, which no variable can. Store it encoded, as base64 say.`);
  }
}

/** The program's name as it was given, and where it was found. */
export interface FoundProgram {
  readonly name: string;
  readonly path: string;
}

/** A script is put together as one character for each byte. */
function word(value: string | Buffer): string {
  return quote((typeof value === "string" ? exactBytes(value) : value).toString("latin1"));
}

/**
 * A script for a shell whose arguments are the command: it exports `variables`, puts back the `inherited` ones that
 * the shell lost, and becomes the program. The `exec` comes last, so a script that is cut short starts nothing.
 */
export function execScript(
  variables: ReadonlyMap<string, Buffer>,
  program: FoundProgram,
  inherited: readonly [name: string, value: string][],
): Buffer {
  for (const [name, value] of variables) checkVariable(name, value);
  const exported = [...inherited.filter(([name]) => shellName.test(name)), ...variables];
  const lines = exported.map(([name, value]) => `export ${name}=${word(value)}`);
  // The program keeps the name it was called by, unless the shell would take that name for something else.
  const byPath = variables.has("PATH") || program.name.startsWith("-");
  if (byPath) lines.push("shift", `set -- ${word(program.path)} "$@"`);
  const unnameable = inherited.filter(([name]) => !shellName.test(name));
  if (unnameable.length > 0) lines.push(...execThroughEnv(unnameable));
  return Buffer.from([...lines, 'exec "$@"\n'].join("\n"), "latin1");
}

/**
 * dash drops a variable such as `db.host`. `env -S` sets it from another, which keeps its value off the argument
 * list. Where `env` has no -S, the shell is not dash.
 */
function execThroughEnv(variables: readonly [name: string, value: string][]): string[] {
  const removals = variables.map((_, index) => `-u TXCO__${index}`);
  const settings = variables.map(([name], index) => `'${name.replace(/['\\]/g, "\\$&")}'=\${TXCO__${index}}`);
  return [
    "if /usr/bin/env -S -i 2>/dev/null; then",
    ...variables.map(([, value], index) => `export TXCO__${index}=${word(value)}`),
    // `env` would take this name for one more variable.
    'case $1 in *=*) set -- /usr/bin/nice -n 0 "$@"; esac',
    `exec /usr/bin/env -S ${[...removals, "--", ...settings].map((part) => word(`${part} `)).join("")} "$@"`,
    "fi",
  ];
}

/** Sets a shell's arguments to exact text. */
export function argumentsScript(argv: readonly string[]): Buffer {
  return Buffer.from(`set -- ${argv.map(word).join(" ")}\n`, "latin1");
}
