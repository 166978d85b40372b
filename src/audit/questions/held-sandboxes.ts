import type { Sandbox } from "../../events/names.js";
import type { ApprovalNeeded } from "../approval-record.js";
import type { AuditIndex } from "../index/audit-index.js";
import { resourcesIn } from "../index/profiles.js";
import type { Holding } from "./lookups.js";

/** Which of each principal's sandboxes were behind an approval at a position. It takes nobody off any list. */
export class HeldSandboxes {
  readonly #index: AuditIndex;
  readonly #head: number;
  readonly #hasPolicies: boolean;
  readonly #byStack = new Map<string, Sandbox[]>();

  constructor(index: AuditIndex, head: number) {
    this.#index = index;
    this.#head = head;
    this.#hasPolicies = index.files.declaredAt(head).access.approvals.size > 0;
  }

  /** Undefined unless a sandbox that names it needs one. */
  neededFor({ principal, kind, name, verb }: Holding): ApprovalNeeded | undefined {
    const naming = this.#of(principal).filter((sandbox) =>
      resourcesIn([sandbox]).some(
        (each) => each.kind === kind && each.name === name && each.verb === (verb ?? undefined),
      ),
    );
    const held = naming.filter(({ approval }) => approval !== undefined);
    if (held.length === 0) return undefined;
    return {
      policies: [...new Set(held.flatMap(({ approval = [] }) => approval))],
      through: held.map((sandbox) => sandbox.name),
      not_through: naming.filter((sandbox) => !held.includes(sandbox)).map((sandbox) => sandbox.name),
    };
  }

  /** With no `names`, of all that it could name. Undefined if none is held. */
  among(principal: string, names: readonly string[] | undefined): string[] | undefined {
    const held = this.#of(principal).filter(({ name, approval }) => approval && (names?.includes(name) ?? true));
    return held.length === 0 ? undefined : held.map(({ name }) => name);
  }

  #of(principal: string): Sandbox[] {
    if (!this.#hasPolicies) return [];
    const { sql, files } = this.#index;
    const stack = sql.value<string>("SELECT stack FROM principals WHERE name = ?", principal);
    if (stack === undefined) return [];
    const declared =
      this.#byStack.get(stack) ?? files.stacksOf(stack, this.#head).flatMap(({ sandboxes }) => [...sandboxes.values()]);
    this.#byStack.set(stack, declared);
    return declared;
  }
}
