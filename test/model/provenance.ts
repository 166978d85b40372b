/** Which events led to a use of a grant. It reads nothing but the stored events. */
export class Provenance {
  #mints = new Map();
  #tokens = new Map();

  observe(event) {
    const { type, data } = event;
    if (type === "RunGrantMinted" || type === "RunGrantNarrowed") this.#mints.set(data.grant, event);
    if (type === "TokenIssued") this.#tokens.set(data.token_id, event);
  }

  /** The mint of the grant that was used, those of its ancestors, and the issue of the token if one was presented. */
  of({ data }) {
    const lineOf = (mint) => (mint ? [mint, ...lineOf(this.#mints.get(mint.data.parent))] : []);
    const [mint, ...ancestors] = lineOf(this.#mints.get(data.grant));
    return { mint, ancestors, fetch: this.#tokens.get(data.token_id) };
  }
}
