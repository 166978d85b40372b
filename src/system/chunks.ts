/** The items in order, at most `sizeMax` at a time. */
export function* chunksOf<Item>(items: readonly Item[], sizeMax: number): Generator<Item[]> {
  for (let start = 0; start < items.length; start += sizeMax) yield items.slice(start, start + sizeMax);
}
