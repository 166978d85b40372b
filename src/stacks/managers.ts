import type { CompiledStack } from "./compile-stack.js";
import { sourceFolder } from "./layout.js";

/** The file of a source that each secret manages, by the secret's name. A name is a manager's in every stack. */
export function managersOf(stacks: readonly CompiledStack[]): Map<string, string> {
  return new Map(
    stacks.flatMap(({ name: stack, sources }) =>
      [...sources.values()].flatMap(({ name, manager }): [string, string][] =>
        manager === undefined ? [] : [[manager, `${stack}/${sourceFolder}/${name}.yaml`]],
      ),
    ),
  );
}

export function neverHandedOver(secret: string, sourceFile: string): string {
  return `${secret} is the manager of ${sourceFile}, and a manager is never handed over`;
}
