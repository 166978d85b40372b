import type { Sandbox } from "../../events/names.js";
import type { State } from "../../projections/state.js";
import { covers } from "../../stacks/network/allow-list.js";
import { type DeclaredOrigin, sendsAlike } from "../../stacks/network/network-shape.js";
import { declaredSandbox } from "../stacks/declared-sandbox.js";

export interface GrantedOrigin extends DeclaredOrigin {
  readonly sandbox: string;
}

/** Every origin of these sandboxes, in their order. Two sandboxes may declare the same one. */
export function originsOf(state: State, sandboxes: readonly Sandbox[]): GrantedOrigin[] {
  return sandboxes.flatMap((sandbox) =>
    sandbox.uses === undefined
      ? []
      : (declaredSandbox(state, sandbox).network ?? []).map((each) => ({ ...each, sandbox: sandbox.name })),
  );
}

/** The origins and entries of `child` that `parent` lacks. */
export function networkBeyond(state: State, child: readonly Sandbox[], parent: readonly Sandbox[]): string[] {
  const held = originsOf(state, parent);
  return originsOf(state, child).flatMap(({ origin, injection }) => {
    const same = held.filter((each) => each.origin === origin).map((each) => each.injection);
    if (same.length === 0) return origin;
    // A tunnel takes any path, which an origin with a secret does not.
    if (injection === undefined) return same.every((outer) => outer === undefined) ? [] : `${origin} as a tunnel`;
    const entries = same.flatMap((outer) => (outer && sendsAlike(injection, outer) ? outer.allow : []));
    if (entries.length === 0) return `${origin} with the same secret, header and format`;
    const wider = injection.allow.filter((entry) => !entries.some((outer) => covers(outer, entry)));
    return wider.map((entry) => `"${entry}" at ${origin}`);
  });
}
