/** Replaces the one place in `file` that reads `from`. Without `to`, that is a condition which never holds. */
export const mutant = (name, file, from, to = "false") => ({ name, file, from, to });

export const caughtBy = (suite, kind, list) => list.map((one) => ({ ...one, kind, suite }));
