/** The first of each list, then the second of each, and so on. */
export function interleave<Item>(lists: ReadonlyArray<readonly Item[]>): Item[] {
  const items: Item[] = [];
  const longest = lists.reduce((most, list) => Math.max(most, list.length), 0);
  for (let place = 0; place < longest; place++) {
    for (const list of lists) if (place < list.length) items.push(list[place]);
  }
  return items;
}

/** The items in their given order, `size` at a time. */
export function chunks<Item>(items: readonly Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, n) => items.slice(n * size, (n + 1) * size));
}
