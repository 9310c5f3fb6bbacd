import type { Unreadable } from "../contract/lists.ts";

/** Collects the licenses that the API left out of a paged list because their stored data cannot be read. */
export class LeftOut {
  /** Keyed by license, because several pages may name the same one. */
  private readonly byName = new Map<string, Unreadable>();

  /** Yields the pages unchanged, and records what each one reports as unreadable. */
  async *watch<P extends { unreadable?: Unreadable[] | undefined }>(pages: AsyncIterable<P>): AsyncGenerator<P> {
    for await (const page of pages) {
      for (const each of page.unreadable ?? []) this.byName.set(each.license ?? each.detail, each);
      yield page;
    }
  }

  /** Returns undefined instead of an empty list, so that JSON output omits the field. */
  get unreadable(): Unreadable[] | undefined {
    return this.byName.size > 0 ? [...this.byName.values()] : undefined;
  }
}

export function describeUnreadable({ license, detail }: Unreadable): string {
  return `${license === null ? "An item" : `License ${license}`} cannot be read, and was left out: ${detail}`;
}
