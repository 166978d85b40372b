import { grantStackName, owningStack } from "../../events/names.js";
import type { Problem } from "../../rules/index.js";
import type { CompiledStack, StackFiles } from "../compile-stack.js";
import { roleOf, tenantPath } from "../layout.js";
import { firstProblems, warningIn } from "../problems.js";
import { problemAt } from "../yaml-file.js";
import type { DeclaredAccess } from "./declared-access.js";

const shownCharactersMax = 64;

/** Where a stack's sandboxes, or its `_grant` rules, name an approval policy that there is not. */
export function unknownPolicies(stack: CompiledStack, files: StackFiles, { approvals }: DeclaredAccess): Problem[] {
  const complaints = (named: unknown): string[] =>
    [named]
      .flat()
      .flatMap((name) => (typeof name === "string" && !approvals.has(name) ? name.slice(0, shownCharactersMax) : []))
      .map((name) => `there is no approval policy ${JSON.stringify(name)}; add it under approvals in ${tenantPath}`);

  const inSandboxes = Object.entries(files).flatMap(([path, text]) => {
    const role = roleOf(path);
    const [complaint] = role.kind === "sandbox" ? complaints(stack.sandboxes.get(role.name)?.approval) : [];
    return complaint === undefined ? [] : problemAt(`${stack.name}/${path}`, text, ["approval"], complaint);
  });
  const rules = owningStack(stack.name) === grantStackName ? stack.scopes.flatMap((scope) => scope.rules) : [];
  const inRules = rules.flatMap(({ file, writes }) =>
    firstProblems(
      writes.flatMap((write) =>
        complaints(write.path === "_txc.grant.res.approval" ? write.literal : []).map(
          (complaint): Problem => ({ ...warningIn(`${stack.name}/${file}`, complaint, write), severity: "error" }),
        ),
      ),
    ),
  );
  return [...inSandboxes, ...inRules];
}
