/** Returns the value under a key, after creating and storing it if there is none. */
export function entryOf<K, V>(map: Map<K, V>, key: K, create: () => NoInfer<V>): V {
  const known = map.get(key);
  if (known !== undefined) return known;
  const created = create();
  map.set(key, created);
  return created;
}

/** A record's value under a name that a user chose. A plain look-up of `constructor` would find `Object`'s. */
export function ownValue<V>(record: Record<string, V>, name: string): V | undefined {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) entryOf(groups, keyOf(item), () => []).push(item);
  return groups;
}

/** Removes duplicates by key. The last item with a key is kept, at the position of the first. */
export function distinctBy<T>(items: readonly T[], keyOf: (item: T) => unknown): T[] {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}

/** Collects up to `most` items, and then stops reading. */
export async function firstItems<T>(items: AsyncIterable<T>, most: number): Promise<T[]> {
  const found: T[] = [];
  for await (const item of items) if (found.push(item) === most) break;
  return found;
}

/** Counts the items that pass a test, by binary search. All the items that pass must come first. */
export function countLeading<T>(sorted: T[], passes: (item: T) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    const item = sorted[middle];
    if (item !== undefined && passes(item)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Adds a name to a set, and says whether it was there before. */
export function isRepeat<T>(seen: Set<T>, name: T | undefined): boolean {
  return name !== undefined && seen.size === seen.add(name).size;
}

/**
 * Compares text by its UTF-8 bytes, as DynamoDB sorts keys. JavaScript's own order differs for characters past U+FFFF.
 */
export function compareUtf8(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

export function chunks<T>(items: T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

/**
 * Removes from the start of a queue the items that fit both limits. The first always does, so that the queue moves on.
 */
export function takeFitting<T>(queue: T[], most: { items: number; bytes: number }, bytesOf: (item: T) => number): T[] {
  let bytes = 0;
  const firstOver = queue.findIndex((item, index) => {
    bytes += bytesOf(item);
    return index === most.items || (index > 0 && bytes > most.bytes);
  });
  return queue.splice(0, firstOver < 0 ? queue.length : firstOver);
}
