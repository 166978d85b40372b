const chores = [];

/** Registers something to undo when a test file, or a benchmark, ends. */
export function atEnd(chore: () => unknown) {
  chores.push(chore);
}

/** The newest first, so that a server stops before its folder goes. */
export async function cleanUp() {
  for (const chore of chores.splice(0).reverse()) await chore();
}
