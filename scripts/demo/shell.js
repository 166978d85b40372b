import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { styleText } from "node:util";

/** Runs commands as a reader would type them, and shows each with its output. */
export class Shell {
  #options;
  #running = new Set();
  #last = [];

  constructor(options) {
    this.#options = options;
  }

  /** Starts a command. `exec` makes the child the command itself, so that a signal reaches it. */
  start(command, { quiet = false, env } = {}) {
    if (!quiet) console.log(styleText("cyan", `$ ${command}`));
    const child = spawn("sh", ["-c", `exec ${command} 2>&1`], {
      ...this.#options,
      env: { ...this.#options.env, ...env },
      stdio: ["pipe", "pipe", "inherit"],
    });
    const lines = createInterface(child.stdout);
    let output = "";
    lines.on("line", (line) => {
      output += `${line}\n`;
      if (!quiet) console.log(`  ${line}`);
    });
    const closed = once(child, "close");
    const running = { child, closed };
    this.#running.add(running);
    closed.then(() => this.#running.delete(running));
    return {
      firstLine: Promise.race([once(lines, "line"), closed]),
      /** Answers the output. An exit code other than the expected one ends the demo. */
      async finish({ input, exits = 0 } = {}) {
        child.stdin.on("error", () => {}).end(input);
        const [code] = await closed;
        if (code !== exits) throw new Error(`\`${command}\` ended with ${code}, not ${exits}.\n${quiet ? output : ""}`);
        return output;
      },
    };
  }

  run(command, options = {}) {
    return this.start(command, options).finish(options);
  }

  /** Has a command run at the end, however that comes. It may fail. */
  lastly(command) {
    this.#last.push(command);
  }

  async stopAll() {
    for (const command of this.#last.splice(0)) await this.run(command, { quiet: true }).catch(() => {});
    for (const { child } of this.#running) child.kill("SIGTERM");
    await Promise.all([...this.#running].map(({ closed }) => closed));
  }
}

export function say(text) {
  console.log(`\n${styleText("bold", text)}`);
}
