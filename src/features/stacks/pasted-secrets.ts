import { Refused } from "../../ledger/errors.js";
import { pacing } from "../../runtime/pace.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { StackFiles } from "../../stacks/index.js";
import { roleOf } from "../../stacks/layout.js";
import { readSandbox } from "../../stacks/sandbox-file.js";
import type { SealedVersion } from "../secrets/new-versions.js";

/** A shorter value could be in a file by chance. */
const searchedSecretBytesMin = 16;
const versionsPerScan = 500;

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

/** Each stored version of a secret that has not been erased, and then each that is about to be stored. */
async function* valuesOf(
  { ledger, values }: Tenant,
  arriving: readonly SealedVersion[],
): AsyncGenerator<[string, Buffer]> {
  await ledger.sync();
  for (let after: string | undefined, more = true; more; ) {
    const page = ledger.state.secretValues.scan({ after, limit: versionsPerScan });
    for (const [key, ref] of page) {
      const bytes = await values.find(ref);
      if (bytes !== undefined) yield [key.slice(0, key.indexOf(" ")), bytes.reveal()];
    }
    [after, more] = [page.at(-1)?.[0], page.length === versionsPerScan];
  }
  for (const { version, bytes } of arriving) yield [version.name, bytes.reveal()];
}

/** Refuses stacks that hold any stored version of a secret. Files go into events, which can never be erased. */
export async function refusePastedSecrets(
  tenant: Tenant,
  stacks: Record<string, StackFiles>,
  arriving: readonly SealedVersion[] = [],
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
  for await (const [name, bytes] of valuesOf(tenant, arriving)) {
    await pace();
    if (bytes.length < searchedSecretBytesMin) continue;
    const forms = [bytes.toString().trim(), bytes.toString("base64").replace(/=+$/, "")];
    for (const form of forms.filter((each) => Buffer.byteLength(each) >= searchedSecretBytesMin)) {
      const core = squeezed(form);
      const [place] = files.flatMap((file) => placeOf(form, core, file) ?? []);
      if (place === undefined) continue;
      const problem = `${place} holds the value of the secret ${name}`;
      throw new Refused("invalid_arg", `nothing was applied: ${problem}; name the secret instead, and rotate it`);
    }
  }
}
