import type { Unreadable } from "../contract/views.ts";

interface Page {
  unreadable?: Unreadable[] | undefined;
}

/** What the pages of a list have left out, because the service cannot read it. */
export class LeftOut {
  /** Several pages may name the same license. */
  private readonly byName = new Map<string, Unreadable>();

  /** Passes the pages on, and notes what they name. */
  async *watch<P extends Page>(pages: AsyncIterable<P>): AsyncGenerator<P> {
    for await (const page of pages) {
      for (const each of page.unreadable ?? []) this.byName.set(each.license ?? each.detail, each);
      yield page;
    }
  }

  /** Undefined if nothing was left out. */
  get unreadable(): Unreadable[] | undefined {
    return this.byName.size > 0 ? [...this.byName.values()] : undefined;
  }
}

export function describeUnreadable({ license, detail }: Unreadable): string {
  return `${license === null ? "An item" : `License ${license}`} cannot be read, and was left out: ${detail}`;
}
