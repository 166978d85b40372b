/** Long work that yields wherever other work may go first. */
export type Sliced<Result> = Generator<void, Result, void>;

/** For a caller that has nobody to make way for. */
export function atOnce<Result>(work: Sliced<Result>): Result {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}
