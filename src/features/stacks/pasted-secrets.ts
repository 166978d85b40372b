import { Refused } from "../../ledger/errors.js";
import { pacing } from "../../runtime/pace.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { StackFiles } from "../../stacks/index.js";
import { roleOf } from "../../stacks/layout.js";
import { readSandbox } from "../../stacks/sandbox-file.js";

/** A shorter value could be in a file by chance. */
const searchedSecretBytesMin = 16;

interface Searched {
  readonly name: string;
  readonly text: string;
  readonly dense: string;
  readonly values: readonly string[];
}

/** Text without what quoting, indenting and line endings add to it. */
function squeezed(text: string): string {
  return text.replace(/\\+[nrt]?|\s+/g, "");
}

/** A line's number, from where a value starts in the squeezed text. */
function lineAt(text: string, offset: number): number {
  let [line, passed] = [0, 0];
  for (const each of text.split("\n")) {
    if (passed > offset) break;
    passed += squeezed(each).length;
    line += 1;
  }
  return line;
}

/** A sandbox's values as a program would get them, since YAML's escapes can hide one from a search of the text. */
function valuesIn(path: string, text: string): string[] {
  if (roleOf(path).kind !== "sandbox" || !text.includes("values")) return [];
  return readSandbox(path, text).value?.values?.map(({ value }) => value) ?? [];
}

/** Where a file's name or text holds `value` or its squeezed `core`, said without quoting it. */
function placeOf(value: string, core: string, { name, text, dense, values }: Searched): string | undefined {
  if (name.includes(value)) return "a file's name";
  const exact = text.indexOf(value);
  if (exact >= 0) return `${name}:${text.slice(0, exact).split("\n").length}`;
  const offset = Buffer.byteLength(core) < searchedSecretBytesMin ? -1 : dense.indexOf(core);
  if (offset >= 0) return `${name}:${lineAt(text, offset)}`;
  return values.some((each) => each.includes(value)) ? name : undefined;
}

/** Refuses stacks that hold any stored version of a secret. Files go into events, which can never be erased. */
export async function refusePastedSecrets(
  { ledger, values }: Tenant,
  stacks: Record<string, StackFiles>,
): Promise<void> {
  const files = Object.entries(stacks).flatMap(([stack, texts]) =>
    Object.entries(texts).map(
      ([path, text]): Searched => ({
        name: `${stack}/${path}`,
        text,
        dense: squeezed(text),
        values: valuesIn(path, text),
      }),
    ),
  );
  const pace = pacing();
  for (const [key, ref] of await ledger.read((state) => state.secretValues.scan())) {
    await pace();
    const bytes = (await values.find(ref))?.reveal();
    if (bytes === undefined || bytes.length < searchedSecretBytesMin) continue;
    const forms = [bytes.toString().trim(), bytes.toString("base64").replace(/=+$/, "")];
    for (const form of forms.filter((each) => Buffer.byteLength(each) >= searchedSecretBytesMin)) {
      const core = squeezed(form);
      const [place] = files.flatMap((file) => placeOf(form, core, file) ?? []);
      if (place === undefined) continue;
      const problem = `${place} holds the value of the secret ${key.split(" ")[0]}`;
      throw new Refused("invalid_arg", `nothing was applied: ${problem}; name the secret instead, and rotate it`);
    }
  }
}
