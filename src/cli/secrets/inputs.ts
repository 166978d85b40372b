import { Option } from "commander";
import type { DotenvEntry, DotenvOptions } from "../io/dotenv.js";
import { CliError, usageError } from "../io/errors.js";
import { readBounded, readSecretValue } from "../io/secret-input.js";
import { warnAbout } from "../warnings.js";

export function pullOption(description: string): Option {
  return new Option("--pull <policy>", description).choices(["none", "reviewed", "any"]);
}

export async function askForValue(name: string, file?: string): Promise<string> {
  return (await readSecretValue({ file, prompt: `Value of ${name}: ` })).toString("base64");
}

export function dialectOption(): Option {
  return new Option("--dialect <name>", "refuse doubtful lines, or read them as Node's dotenv package does")
    .choices(["strict", "node"])
    .default("strict");
}

export async function readDotenv(
  file: string,
  options: Omit<DotenvOptions, "warn">,
): Promise<{ entries: DotenvEntry[]; warnings: string[] }> {
  if (file === "-" && process.stdin.isTTY) throw usageError("a terminal would show the values; pipe the file in");
  const { dotenvBytesMax, parseDotenv } = await import("../io/dotenv.js");
  const source = file === "-" ? "standard input" : file;
  const warnings: string[] = [];
  try {
    const warn = (warning: string): void => void warnings.push(`${source}: ${warning}`);
    const entries = parseDotenv(await readBounded(file, dotenvBytesMax), { ...options, warn });
    warnAbout({ warnings });
    if (entries.length === 0) throw new Error("it gives no variable a value");
    return { entries, warnings };
  } catch (error) {
    throw new CliError("invalid_arg", `${source}: ${(error as Error).message}. Nothing was imported.`);
  }
}
