interface Page<Item> {
  readonly items: readonly Item[];
  readonly next?: string | undefined;
}

/** Every item of a paged answer. `done` is given the last page, once its last item is taken. */
export async function* paged<Item, Rest>(
  fetch: (cursor: string | undefined) => Promise<Page<Item> & Rest>,
  done?: (last: Rest) => void,
): AsyncGenerator<Item> {
  let page = await fetch(undefined);
  yield* page.items;
  while (page.next !== undefined) {
    page = await fetch(page.next);
    yield* page.items;
  }
  done?.(page);
}
