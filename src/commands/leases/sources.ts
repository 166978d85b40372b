import { appStack, type Sandbox } from "../../events/names.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { ManagerVersion } from "../../projections/leases.js";
import { secretFor } from "../../projections/secrets.js";
import type { State } from "../../projections/state.js";
import type { Source } from "../../stacks/source-file.js";
import type { Request } from "../grants/request.js";
import { catalogueOf } from "../stacks/catalogue.js";

/** The source that `stack` means by `name`, as its file stands now. */
export function sourceFor(state: State, stack: string, name: string): Source | undefined {
  return catalogueOf(state).stack(appStack(stack))?.sources.get(name);
}

/** A source says what its lease gives, so people approve it together with the sandbox. */
export function withApprovedSources(state: State, stack: string, sandbox: Sandbox): Sandbox {
  const { approval, leases } = sandbox;
  if (approval === undefined || leases === undefined) return sandbox;
  return { ...sandbox, leases: leases.map((slot) => ({ ...slot, hash: sourceFor(state, stack, slot.source)?.hash })) };
}

export function editedSinceApproval({ sandboxes }: RunGrant, { name, hash }: Source): boolean {
  return sandboxes.some(({ leases = [] }) =>
    leases.some((slot) => slot.source === name && (slot.hash ?? hash) !== hash),
  );
}

/** What opening a sandbox asks for after its secrets, in the order in which it is decided. */
export function leaseRequests(state: State, grant: RunGrant, { name: sandbox, leases = [] }: Sandbox): Request[] {
  return leases.map(({ source: name, env, file }, index) => {
    const source = sourceFor(state, grant.stack, name);
    const charged = leases.findIndex((slot) => slot.source === name) === index;
    return { kind: "lease", name, exists: source !== undefined, sandbox, env, file, source, charged };
  });
}

/** A manager, and whether someone who is no admin chose where it leads: by the stack's files, or by its value. */
export interface ChosenManager {
  readonly manager: ManagerVersion;
  readonly limited?: true | undefined;
}

/** The current version of a source's manager. Undefined if it names none, or if that is not stored. */
export function managerOf(state: State, stack: string, source: Source | undefined): ChosenManager | undefined {
  const secret = source?.manager === undefined ? undefined : secretFor(state, stack, source.manager);
  if (secret === undefined) return undefined;
  const { scope, name, version, value } = secret;
  const limited = catalogueOf(state).stack(appStack(stack))?.byOperator ?? state.nonAdminValues.get(value.id);
  return { manager: { scope, name, version, value }, limited };
}
