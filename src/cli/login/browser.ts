import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { callerAuthority, variablesWithout } from "../io/withheld.js";

/** The address is printed too, so a failure here is not worth a word. `BROWSER` is a program, with any arguments. */
export function tryBrowser(url: string): void {
  const command = process.env.BROWSER?.trim() || (process.platform === "darwin" ? "open" : "xdg-open");
  const [program = "", ...args] = existsSync(command) ? [command] : command.split(/\s+/);
  spawn(program, [...args, url], { env: variablesWithout(callerAuthority), stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}
