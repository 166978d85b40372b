import { appStack, tenantStackName } from "../../events/names.js";
import type { Problem } from "../../rules/index.js";
import type { CompiledStack, StackFiles } from "../compile-stack.js";
import { accessPath, declaredPaths, tenantPath } from "../layout.js";
import { stackLimits } from "../limits.js";
import { errorIn } from "../problems.js";
import { problemAt } from "../yaml-file.js";
import { DeclaredAccess, type Mention } from "./declared-access.js";
import { unknownPolicies } from "./lint-approvals.js";
import { exactClaims } from "./shapes.js";

/** Something wrong with the key or item at `path` of a file. */
export interface Fault extends Pick<Mention, "stack" | "file" | "path"> {
  readonly message: string;
}

/** Anyone can make a repository there, and a name can pass to a stranger, so only an id says whose a job is. */
const idsOfPublicIssuers: Readonly<Record<string, readonly string[]>> = {
  "token.actions.githubusercontent.com": ["repository_id", "repository_owner_id"],
  "gitlab.com": ["project_id", "namespace_id"],
};

/** Gives each fault its line and column. That reads its file again, so only the first few are placed. */
export function placed(faults: readonly Fault[], stacks: Readonly<Record<string, StackFiles>>): Problem[] {
  return faults
    .slice(0, stackLimits.problemsPerFileMax)
    .map(({ stack, file, path, message }) => problemAt(`${stack}/${file}`, stacks[stack]?.[file] ?? "", path, message));
}

/** What is wrong between access files. With no `TENANT.yaml` among them, groups and issuers are checked only if `whole`. */
export function accessProblems(
  compiled: readonly CompiledStack[],
  stacks: Readonly<Record<string, StackFiles>>,
  whole: boolean,
): Problem[] {
  const access = new DeclaredAccess(compiled);
  const tenant = compiled.find(({ name }) => name === tenantStackName);
  const knowsTenant = tenant === undefined ? whole : tenant.tenant !== undefined;
  const faults = [
    ...compiled.flatMap((stack) => principalFaults(stack, stacks[stack.name] ?? {}, access)),
    ...(knowsTenant
      ? [...issuerFaults(access), ...access.mentions.flatMap((mention) => mentionFaults(mention, access))]
      : []),
  ];
  const inChannels = compiled.filter(({ name, access }) => access !== undefined && appStack(name) !== name);
  return [
    ...placed(faults, stacks),
    ...(knowsTenant ? compiled.flatMap((stack) => unknownPolicies(stack, stacks[stack.name] ?? {}, access)) : []),
    ...inChannels.map(({ name }) =>
      errorIn(
        `${name}/${accessPath}`,
        `a channel has no sandboxes or secrets of its own; move this file to ${appStack(name)}`,
      ),
    ),
  ];
}

function principalFaults(
  { name: stack, access: file }: CompiledStack,
  files: StackFiles,
  access: DeclaredAccess,
): Fault[] {
  const declared = declaredPaths(files, "sandbox");
  return Object.entries(file?.principals ?? {}).flatMap(([name, { sandboxes }]) => {
    const fault = (message: string, ...below: (string | number)[]): Fault => ({
      stack,
      file: accessPath,
      path: ["principals", name, ...below],
      message,
    });
    const first = access.principals.get(name)?.stack;
    if (first !== stack) return fault(`${first}/${accessPath} declares ${name} too; one file declares a principal`);
    return sandboxes.flatMap((sandbox, index) =>
      declared.has(sandbox)
        ? []
        : fault(`the stack ${stack} has no sandbox ${sandbox}; add SANDBOXES/${sandbox}.yaml`, "sandboxes", index),
    );
  });
}

function issuerFaults({ issuers, groups }: DeclaredAccess): Fault[] {
  const fault = (message: string, ...path: string[]): Fault => ({
    stack: tenantStackName,
    file: tenantPath,
    path,
    message,
  });
  const all = [...issuers];
  return [
    ...all.flatMap(([name, { url, audience }]) => {
      const [first] = all.find(([, other]) => other.url === url && other.audience === audience) ?? [];
      return first === name
        ? []
        : fault(
            `the issuer ${first} has this url and audience too, so a token could be of either; keep one`,
            "issuers",
            name,
          );
    }),
    ...[...groups].flatMap(([name, { issuer }]) =>
      issuer === undefined || issuers.get(issuer)?.people
        ? []
        : fault(`there is no issuer ${issuer} with people: true; add it under issuers`, "groups", name, "issuer"),
    ),
  ];
}

function mentionFaults(mention: Mention, { groups, issuers }: DeclaredAccess): Fault[] {
  const { group, workload } = mention.who;
  const fault = (message: string, ...below: string[]): Fault[] => [
    { ...mention, path: [...mention.path, ...below], message },
  ];
  if (group !== undefined && !groups.has(group))
    return fault(`there is no group ${group}; add it under groups in ${tenantPath}`, "group");
  if (workload === undefined) return [];
  const issuer = issuers.get(workload.issuer);
  if (issuer === undefined)
    return fault(`there is no issuer ${workload.issuer}; add it under issuers in ${tenantPath}`, "workload", "issuer");
  if (issuer.people)
    return fault(`the issuer ${workload.issuer} is for people; name a person or a group`, "workload", "issuer");
  const ids = idsOfPublicIssuers[new URL(issuer.url).hostname];
  if (ids === undefined || exactClaims(workload).some((name) => ids.includes(name))) return [];
  return fault(`anyone can get a token from this issuer; add an exact ${ids.join(" or ")}`, "workload", "claims");
}
