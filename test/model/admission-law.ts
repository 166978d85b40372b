import { FilesInForce } from "./files-in-force.js";
import { law, uphold } from "./law.js";
import { Provenance } from "./provenance.js";
import { callerOf } from "./spec/files.js";

/** Holds each release and call against the people and workloads behind it, and the files in force at that moment. */
export class AdmissionLaw {
  #provenance = new Provenance();
  #inForce = new FilesInForce();
  /** Who each credential of a person or workload is. */
  #callers = new Map();
  #disabled = new Set();

  observe(event) {
    const { type, data } = event;
    this.#provenance.observe(event);
    this.#inForce.observe(event);
    if (type === "SignedIn" || (type === "CredentialIssued" && data.person)) {
      uphold(law.offboarded, !this.#disabled.has(data.person), event);
      this.#callers.set(data.credential, callerOf(data));
    }
    if (type === "PersonDisabled") this.#disabled.add(data.person);
    if (type === "PersonEnabled") this.#disabled.delete(data.person);
    if (["SandboxOpened", "CapabilityCalled", "NetworkCalled"].includes(type)) this.#check(event);
  }

  #check(use) {
    const { files } = this.#inForce;
    const { mint, ancestors, fetch } = this.#provenance.of(use);
    const released = (use.data.released ?? []).map(({ name }) => `secret:${name}`);
    for (const { source } of use.data.leases ?? []) released.push(`lease:${source}`);
    if (use.data.origin) released.push(`use:${use.data.name}`);
    for (const cause of [mint, fetch, ...ancestors]) {
      const caller = this.#callers.get(cause?.actor.id);
      if (!caller) continue;
      uphold(law.offboarded, !this.#disabled.has(caller.person), { caller, use });
      const terms = (cause === fetch ? mint : cause).data;
      uphold(law.admitted, files.letsHold(caller, terms, released, Date.parse(use.at)), { caller, terms, use });
    }
  }
}
