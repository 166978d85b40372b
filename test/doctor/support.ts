import { Command } from "commander";
import { expect, vi } from "vitest";
import { doctorCommand } from "../../src/cli/doctor/doctor-command.js";
import { cleanEnv } from "../support/processes.js";

/**
 * Runs `txco doctor --json` inside this process, which saves a start for each fault. Its answer has `found(check)`,
 * which gives that check's findings as lines of "status: message => cure".
 */
export async function doctor(args, env = {}) {
  const program = new Command().option("--data <dir>").option("--tenant <name>").option("--json").exitOverride();
  doctorCommand(program);
  const outer = process.env;
  let printed = "";
  const stdout = vi.spyOn(process.stdout, "write").mockImplementation((text, done) => {
    printed += text;
    done?.();
    return true;
  });
  process.env = cleanEnv({ XDG_STATE_HOME: "/nonexistent", ...env });
  try {
    await program.parseAsync(["--json", "doctor", ...args], { from: "user" });
    return reportOf({ stdout: printed, code: process.exitCode ?? 0 });
  } finally {
    stdout.mockRestore();
    process.env = outer;
    process.exitCode = undefined;
  }
}

export function reportOf({ stdout, code }) {
  const report = JSON.parse(stdout);
  const troubles = report.checks.filter(({ status }) => status === "warn" || status === "fail");
  expect(troubles.filter(({ cure }) => !cure)).toEqual([]);
  expect(code).toBe(troubles.some(({ status }) => status === "fail") ? 1 : 0);
  const line = ({ status, message, cure }) => `${status}: ${message}${cure ? ` => ${cure}` : ""}`;
  return {
    ...report,
    printed: stdout,
    troubles: troubles.map(({ check }) => check),
    found: (name) =>
      report.checks
        .filter(({ check }) => check === name)
        .map(line)
        .join("\n"),
  };
}
