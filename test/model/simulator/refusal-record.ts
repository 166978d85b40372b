const trespasses = ["forbidden", "not_owner", "no_tenant"];
const isRefusal = ({ type }) => ["CredentialRefused", "MintRefused", "SignInRefused"].includes(type);

function belongsOnRecord({ op, actor: { kind }, answer: { error, message } }) {
  if (kind === "seat" || kind === "run" || error === undefined || error === "no_stack") return false;
  // A mint that joins an approval is on the record already.
  if (error === "approval_required") return false;
  // A token that is used up or no longer trusted must not grow the ledger.
  if (op === "sign-in") return ["no_entry", "unknown_person", "person_disabled"].includes(message);
  // A principal of another stack's is a mistake in a file.
  if (op.startsWith("stack/") && error === "not_owner") return false;
  // A rule has no credential, and one whose tenant is suspended does not get as far as a mint.
  if (op === "delegate/mint" && error !== "invalid_arg") return kind !== "rule" || error !== "no_tenant";
  return error === "unauthorized" || (kind !== "admin" && kind !== "rule" && trespasses.includes(error));
}

/** A refused mint, sign-in or credential is on the record under whoever asked, and its repeats inside the window are not. */
export class RefusalRecord {
  #recorded = new Map();

  constructor(
    readonly windows,
    readonly count,
  ) {}

  /**
   * Says what is wrong with how this step was recorded, if anything is. `own` are its events, and `deployment` is where
   * the stacks last changed: a window is keyed by what the files name, so an apply may start a new one.
   */
  faultOf(step, own, answered, deployment) {
    const { op, params, actor, node, answer, decision, rid } = step;
    const event = own.find(isRefusal);
    const whose = `${decision.ledger} ${actor.id ?? actor.rule}`;
    if (event) {
      const attempt = JSON.stringify([op, params, actor, answer.message, event.data.cause, deployment]);
      const floods = answered && this.windows.find(node, whose, decision.now)?.attempt === attempt;
      if (floods) return "a repeated refusal was recorded again";
      this.#recorded.set(rid, { whose, node, since: decision.now });
      this.windows.open(node, whose, decision.now, { attempt: answered && attempt });
      this.count(`recorded ${event.type}`);
    } else if (answered && belongsOnRecord(step)) {
      const first = this.#recorded.get(answer.rid);
      const repeats = first?.whose === whose && first.node === node && this.windows.isOpen(first, decision.now);
      if (!repeats) return "a refusal is not on the record";
      this.count("recorded repeat");
    }
  }
}
