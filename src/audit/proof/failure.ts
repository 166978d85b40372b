/** Something does not prove what it claims. `position` is the first event at fault, where that can be told. */
export class ProofFailure extends Error {
  readonly problem: string;
  readonly position: number | undefined;

  constructor(problem: string, position?: number, ledger?: string) {
    const place = `${ledger === undefined ? "" : `the ledger ${ledger} fails `}at position ${position}: `;
    super(position === undefined ? problem : place + problem);
    this.problem = problem;
    this.position = position;
  }
}
