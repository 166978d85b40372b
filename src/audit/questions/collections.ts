export function inKeyOrder<Value>(map: ReadonlyMap<string, Value>): Value[] {
  return [...map.keys()].sort().map((key) => map.get(key) as Value);
}

function byKeys<Item>(
  items: readonly Item[],
  keysOf: (item: Item) => readonly string[],
): Map<string, [Item, ...Item[]]> {
  const groups = new Map<string, [Item, ...Item[]]>();
  for (const item of items) {
    for (const key of keysOf(item)) if (groups.get(key)?.push(item) === undefined) groups.set(key, [item]);
  }
  return groups;
}

/** Finds the items that have a key. One item may have several. */
export function indexBy<Item>(
  items: readonly Item[],
  keysOf: (item: Item) => readonly string[],
): (key: string) => Item[] {
  const groups = byKeys(items, keysOf);
  return (key) => groups.get(key) ?? [];
}

/** The groups come in the order of their keys. */
export function groupedBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): [Item, ...Item[]][] {
  return inKeyOrder(byKeys(items, (item) => [keyOf(item)]));
}
