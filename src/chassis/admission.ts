export const ruleRunsPerTenantMax = 1024;
export const ruleRunsPerGrantMax = 128;

/** Bounds the `_grant` runs that wait on ops. One grant can take only a share, so it cannot shut the others out. */
export class Admission {
  readonly #byGrant = new Map<string, number>();
  #running = 0;

  /** Answers how to leave again, or undefined if there is no room. */
  enter(grant: string): (() => void) | undefined {
    if (this.#running >= ruleRunsPerTenantMax || (this.#byGrant.get(grant) ?? 0) >= ruleRunsPerGrantMax)
      return undefined;
    this.#add(grant, 1);
    return () => this.#add(grant, -1);
  }

  #add(grant: string, change: number): void {
    const count = (this.#byGrant.get(grant) ?? 0) + change;
    if (count === 0) this.#byGrant.delete(grant);
    else this.#byGrant.set(grant, count);
    this.#running += change;
  }
}
