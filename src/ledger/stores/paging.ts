import { listPageIds } from "./limits.js";

/** Joins pages of sorted ids, so that no query stays open while the caller works. */
export async function* pagedIds(
  fetchPage: (after: string, limit: number) => string[] | Promise<string[]>,
): AsyncIterable<string> {
  let after: string | undefined = "";
  while (after !== undefined) {
    const ids: string[] = await fetchPage(after, listPageIds);
    yield* ids;
    after = ids[listPageIds - 1];
  }
}
