import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { scratch } from "./scratch.ts";

/** Writes a program that has the built module `path` (such as "cli/io/output") as `subject`, and returns its file. */
export function programUsing(path, source) {
  const url = new URL(`../../dist/${path}.js`, import.meta.url).href;
  return join(scratch({ "main.mjs": `import * as subject from ${JSON.stringify(url)};\n${source}` }), "main.mjs");
}

/** Starts a command and collects its output. `shows` resolves once stdout holds the text. */
export function watchProcess(command, args) {
  const child = spawn(command, args, { env: { PATH: process.env.PATH } });
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"])
    child[name].setEncoding("utf8").on("data", (text) => {
      seen[name] += text;
    });
  child.stdin.on("error", () => {});
  return {
    child,
    ended: once(child, "close").then(([status]) => ({ ...seen, status })),
    async shows(text) {
      while (!seen.stdout.includes(text)) await once(child.stdout, "data");
    },
  };
}

/** Runs a Node program on a real pseudo-terminal. */
export function onTerminal(program) {
  return watchProcess("script", ["-qec", `'${process.execPath}' '${program}'`, "/dev/null"]);
}
