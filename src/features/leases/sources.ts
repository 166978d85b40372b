import type { ChosenManager } from "../../commands/leases/sources.js";
import type { Egress } from "../../runtime/egress.js";
import type { Tenant } from "../../runtime/tenant.js";
import { type Issuer, type Manager, SourceError, type SourceKind, type SourceNode } from "./source-kind.js";

/** This node's way to each kind of source. */
export class Sources {
  readonly #kinds: ReadonlyMap<string, SourceKind>;
  readonly #node: SourceNode;
  readonly #egress: Egress;
  readonly #issuers = new Map<string, Promise<Issuer>>();

  constructor(kinds: ReadonlyMap<string, SourceKind>, node: SourceNode, egress: Egress) {
    this.#kinds = kinds;
    this.#node = node;
    this.#egress = egress;
  }

  kind(name: string): SourceKind {
    const kind = this.#kinds.get(name);
    if (kind === undefined) throw new SourceError(`this node knows no kind of source ${name}; upgrade it`);
    return kind;
  }

  issuer(name: string): Promise<Issuer> {
    const issuer = this.#issuers.get(name) ?? this.kind(name).start(this.#node);
    this.#issuers.set(name, issuer);
    return issuer;
  }

  /** Undefined if the value has been erased. */
  async open({ values }: Tenant, { manager, limited }: ChosenManager): Promise<Manager | undefined> {
    const value = await values.find(manager.value);
    const id = `${manager.value.id} ${limited ?? false}`;
    return value && { id, name: manager.name, value, egress: limited && this.#egress };
  }
}
