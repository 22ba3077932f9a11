/** The first of each list, then the second of each, and so on. */
export function interleave<Item>(lists: ReadonlyArray<readonly Item[]>): Item[] {
  const items: Item[] = [];
  for (let place = 0; lists.some((list) => place < list.length); place++) {
    for (const list of lists) if (place < list.length) items.push(list[place]);
  }
  return items;
}

/** The items that share a key, in their given order. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
