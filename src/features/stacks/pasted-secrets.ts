import type { Catalogue } from "../../commands/stacks/catalogue.js";
import { Refused } from "../../ledger/errors.js";
import type { Sliced } from "../../rules/index.js";
import { inSlices, pacing } from "../../runtime/pace.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { StackFiles } from "../../stacks/index.js";
import { roleOf } from "../../stacks/layout.js";
import type { SealedVersion } from "../secrets/new-versions.js";

/** A shorter value could be in a file by chance. */
const searchedSecretBytesMin = 16;
const versionsPerScan = 500;
const groupCharacters = 512 * 1024;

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
function valuesIn(compiled: Catalogue, stack: string, path: string): string[] {
  const role = roleOf(path);
  const sandbox = role.kind === "sandbox" ? compiled.stack(stack)?.sandboxes.get(role.name) : undefined;
  return sandbox?.values?.map(({ value }) => value) ?? [];
}

/** Files that are searched as one text, since nearly every search finds nothing. */
interface Group {
  readonly files: Searched[];
  text: string;
  dense: string;
}

function* grouping(stacks: Record<string, StackFiles>, compiled: Catalogue): Sliced<Group[]> {
  const groups: Group[] = [];
  // Stacks past the limits were not compiled, and are about to be refused.
  for (const [stack, texts] of Object.entries(stacks).filter(([name]) => compiled.stack(name))) {
    for (const [path, text] of Object.entries(texts)) {
      const file = { name: `${stack}/${path}`, text, dense: squeezed(text), values: valuesIn(compiled, stack, path) };
      if ((groups.at(-1)?.text.length ?? groupCharacters) >= groupCharacters)
        groups.push({ files: [], text: "", dense: "" });
      const group = groups.at(-1) as Group;
      group.files.push(file);
      group.text += [file.name, text, ...file.values].join("");
      group.dense += file.dense;
      yield;
    }
  }
  return groups;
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
  compiled: Catalogue,
  arriving: readonly SealedVersion[],
  signal: AbortSignal,
): Promise<void> {
  const groups = await inSlices(grouping(stacks, compiled), signal);
  const pace = pacing(signal);
  for await (const [name, bytes] of valuesOf(tenant, arriving)) {
    await pace();
    if (bytes.length < searchedSecretBytesMin) continue;
    const forms = [bytes.toString().trim(), bytes.toString("base64").replace(/=+$/, "")];
    for (const form of forms.filter((each) => Buffer.byteLength(each) >= searchedSecretBytesMin)) {
      const core = squeezed(form);
      for (const { files, text, dense } of groups) {
        await pace();
        if (!text.includes(form) && !dense.includes(core)) continue;
        const [place] = files.flatMap((file) => placeOf(form, core, file) ?? []);
        if (place === undefined) continue;
        const problem = `${place} holds the value of the secret ${name}`;
        throw new Refused("invalid_arg", `nothing was applied: ${problem}; name the secret instead, and rotate it`);
      }
    }
  }
}
