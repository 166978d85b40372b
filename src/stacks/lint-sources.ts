import { secretsNamedBy } from "../events/feeds.js";
import { appStack, slotsOf } from "../events/names.js";
import type { Problem } from "../rules/index.js";
import { type Fault, placed } from "./access/lint.js";
import type { CompiledStack, StackFiles } from "./compile-stack.js";
import { declaredPaths, sourceFolder, tenantPath } from "./layout.js";
import { managersOf, neverHandedOver } from "./managers.js";
import { errorIn } from "./problems.js";
import { type SourceSchemas, settingsProblems } from "./source-file.js";

/** What is wrong with sources, and with the sandboxes and feeds that name them or their managers. */
export function sourceProblems(
  compiled: readonly CompiledStack[],
  stacks: Readonly<Record<string, StackFiles>>,
  kinds: SourceSchemas | undefined,
): Problem[] {
  const managers = managersOf(compiled);
  const faults = compiled.flatMap((stack) => [
    ...sandboxFaults(stack, stacks[stack.name] ?? {}, managers),
    ...feedFaults(stack, managers),
  ]);
  const ofFiles = compiled.flatMap(({ name: stack, sources }) => {
    const files = stacks[stack] ?? {};
    return [...declaredPaths(files, "source")].flatMap(([name, path]) => {
      const [file, source] = [`${stack}/${path}`, sources.get(name)];
      if (appStack(stack) !== stack)
        return errorIn(file, `a channel has no sources of its own; move this file to ${appStack(stack)}`);
      return source && kinds ? settingsProblems(file, files[path] ?? "", source, kinds) : [];
    });
  });
  return [...ofFiles, ...placed(faults, stacks)];
}

function feedFaults({ name: stack, tenant }: CompiledStack, managers: ReadonlyMap<string, string>): Fault[] {
  return Object.entries(tenant?.feeds ?? {}).flatMap(([feed, settings]) =>
    secretsNamedBy(settings).flatMap(({ use, name }) => {
      const source = managers.get(name);
      if (source === undefined) return [];
      return { stack, file: tenantPath, path: ["feeds", feed, use], message: neverHandedOver(name, source) };
    }),
  );
}

function sandboxFaults(
  { name: stack, sandboxes }: CompiledStack,
  files: StackFiles,
  managers: ReadonlyMap<string, string>,
): Fault[] {
  const sources = declaredPaths(files, "source");
  return [...declaredPaths(files, "sandbox")].flatMap(([name, file]) => {
    const sandbox = sandboxes.get(name);
    if (sandbox === undefined) return [];
    const pathOf = (slot: { env?: string | undefined; file?: string | undefined }): string[] =>
      slot.env === undefined ? ["files", slot.file ?? ""] : ["env", slot.env];
    const secrets = [
      ...slotsOf(sandbox).map((slot) => ({ secret: slot.secret, path: pathOf(slot) })),
      ...(sandbox.uses ?? []).map((secret) => ({ secret, path: ["network"] })),
    ];
    return [
      ...secrets.flatMap(({ secret, path }) => {
        const source = managers.get(secret);
        const message = source && `${neverHandedOver(secret, source)}; name a lease, or another secret`;
        return message === undefined ? [] : { stack, file, path, message };
      }),
      ...(sandbox.leases ?? []).flatMap((slot) => {
        const message = `the stack ${stack} has no source ${slot.source}; add ${sourceFolder}/${slot.source}.yaml`;
        return sources.has(slot.source) ? [] : { stack, file, path: pathOf(slot), message };
      }),
    ];
  });
}
