import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect } from "vitest";
import { start, txcoBin } from "./processes.js";
import { scratch } from "./scratch.js";

const endOfStep = "--- step ended with";
const unedited = (text: string) => text;

/**
 * The commands of a page's `console` blocks, each with the lines shown under it. A command starts with `$ `, and goes
 * on after a backslash or through a here-document.
 */
export function examplesOf(page: string, edit = unedited) {
  const text = edit(readFileSync(new URL(`../../${page}`, import.meta.url), "utf8"));
  const blocks = [...text.matchAll(/^```console\n(.*?)^```$/gms)].map(([, block]) => block);
  return blocks.flatMap((block) =>
    block
      .split(/^\$ /m)
      .slice(1)
      .map((step) => {
        const [command] =
          /^[^\n]*<<'?(\w+)'?\n.*?^\1$/ms.exec(step.includes("<<") ? step : "") ?? /^(\\\n|.)*/.exec(step);
        const shown = step.slice(command.length).split("\n");
        return { command, shown: shown.filter((line) => line.trim() !== "") };
      }),
  );
}

/** In a shown line, `…` stands for any text, and a run of spaces for any other. */
function patternOf(line: string) {
  const escaped = line.trim().replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(escaped.replace(/ +/g, " +").replaceAll("…", ".*"));
}

/**
 * Runs a page's commands in one shell, with `txco` on its path. Each must succeed, or end with the code that a final
 * `# exits N` names, and must print the lines shown under it, in that order. Answers what each printed.
 * `edit` changes the page's text first, to take a part of it or to put a stand-in's address in place of a real one.
 */
export async function runExamples(
  page: string,
  { env = {}, cwd = scratch(), bin = dirname(txcoBin), edit = unedited } = {},
) {
  const examples = examplesOf(page, edit);
  expect(examples.length).toBeGreaterThan(0);
  const steps = examples.map(({ command }) => `${command}\necho "\n${endOfStep} $?"`);
  const script = ["exec 2>&1", "trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT", ...steps].join("\n");
  const { stdout } = await start("bash", ["-c", script], { cwd, env: { PATH: `${bin}:${process.env.PATH}`, ...env } })
    .ended;

  const parts = stdout.split(new RegExp(`\n${endOfStep} (\\d+)\n`));
  return examples.map(({ command, shown }, index) => {
    const [printed = "", code] = parts.slice(2 * index);
    expect(code, `${command}\n${printed}`).toBe(/# exits (\d+)$/.exec(command)?.[1] ?? "0");
    let rest = printed;
    for (const line of shown) {
      expect(rest, `${command}\n${printed}`).toMatch(patternOf(line));
      const { index: at, 0: matched } = patternOf(line).exec(rest);
      rest = line.trim() === "…" ? rest : rest.slice(at + matched.length);
    }
    return printed;
  });
}
