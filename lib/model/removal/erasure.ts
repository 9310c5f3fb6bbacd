import { type Fields, fieldOf, foldUuid, valueText } from "../../base/fields.ts";
import { stringsIn, unescaped, withoutField } from "../../base/json.ts";
import { type Block, type Manual, withMessage, withoutNote } from "../blocks/block.ts";
import { decide } from "../blocks/decide.ts";
import { keptValue } from "../calls/details.ts";
import { keyValue, type Per } from "../catalog/key.ts";
import type { Draft } from "../commit/draft.ts";
import type { HistoryEntry } from "../commit/history.ts";
import { readFields } from "../usage/event.ts";
import type { KeptLine } from "../usage/journal.ts";
import { type Scope, scopeKey, scopeOfKey } from "../usage/scope.ts";
import type { Message } from "../webhooks/message.ts";

/** Replaces the erased value in a note or a message. */
const GONE = "[…]";
const WORD_CHARACTER = /[\p{L}\p{N}_]/u;

/** The value that identifies one end user in one field, with the ways to find it in stored data and take it out. */
export class Erasure {
  private readonly spellings: string[];

  constructor(
    readonly field: string,
    private readonly value: string,
  ) {
    const isUuid = foldUuid(value.toUpperCase()) !== value.toUpperCase();
    this.spellings = isUuid ? [...new Set([value, value.toLowerCase(), value.toUpperCase()])] : [value];
  }

  /**
   * Whether a scope's key is this end user's. The key's own `per` is used, so it is found even if that `per` has left
   * the catalog. The value may also be given as it is stored, such as a hash.
   */
  isKeyOf({ key }: Pick<Scope, "key">): boolean {
    if (key?.field !== this.field || key.value === "") return false;
    return key.value === this.value || key.value === keyValue(key, { [this.field]: this.value });
  }

  /** Whether an event has the value, or another value that one of `pers` turns into the same key. */
  isIn(fields: Fields, pers: Per[]): boolean {
    const { field } = this;
    const exactly: Per[] = [
      { field, as: "text" },
      { field, as: "address" },
    ];
    if (valueText(fieldOf(fields, field)) === this.value) return true;
    return [...exactly, ...pers].some((per) => this.isKeyOf({ key: { ...per, value: keyValue(per, fields) } }));
  }

  isPartOf(text: string): boolean {
    return this.spellings.some((spelling) => text.includes(spelling));
  }

  isQuotedIn(text: string): boolean {
    return this.takenOutOf(text) !== text;
  }

  /** Replaces the value only where it is a word of its own. Otherwise erasing user 1 would damage every number. */
  takenOutOf(text: string): string {
    const takeOut = (from: string, spelling: string): string =>
      from.replaceAll(spelling, (found, at: number) =>
        WORD_CHARACTER.test(from.charAt(at - 1) + from.charAt(at + found.length)) ? found : GONE,
      );
    // A message may quote a key as JSON.
    const escaped = this.spellings.map((spelling) => JSON.stringify(spelling).slice(1, -1));
    return [...new Set([...this.spellings, ...escaped])].reduce(takeOut, text);
  }

  /** A history entry with the value taken out. Returns undefined if the entry is about this end user's own key. */
  restOf(entry: HistoryEntry): HistoryEntry | undefined {
    if ("scope" in entry && this.isKeyOf(entry.scope)) return undefined;
    const rest = { ...entry };
    if ("note" in rest && rest.note !== undefined) rest.note = this.takenOutOf(rest.note);
    if ("block" in rest) rest.block = this.restOfBlock(rest.block);
    if (rest.type !== "adjustment" || !rest.keys) return rest;
    const keys = rest.keys.filter((scope) => !this.isKeyOf(scope));
    return { ...rest, keys: keys.length > 0 ? keys : undefined };
  }

  /** A webhook has no key and no note, so only what an administrator wrote for refused callers can quote the value. */
  restOfWebhook(message: Message): Message {
    if (message.type !== "quota.blocked" && message.type !== "quota.lifted") return message;
    return { ...message, items: message.items.map((block) => ({ ...block, message: this.restOfBlockMessage(block) })) };
  }

  /** A kept line without the value, or the same object if it does not hold it. */
  restOfLine(line: KeptLine, pers: Per[]): KeptLine {
    if (line.kind === "correction") {
      const { note } = line.corrected;
      return this.isQuotedIn(note) ? { ...line, corrected: { ...line.corrected, note: this.takenOutOf(note) } } : line;
    }
    if (!line.call) return line;
    const { fields = {}, keys = [] } = line.call;
    const { [this.field]: value, ...others } = fields;
    const hasValue = value === keptValue(this.field, { [this.field]: this.value }) || this.isIn(fields, pers);
    const otherKeys = keys.filter(([key]) => !this.isKeyOf(scopeOfKey("", key)));
    if (!hasValue && otherKeys.length === keys.length) return line;
    return { ...line, call: { ...line.call, fields: hasValue ? others : fields, keys: otherKeys } };
  }

  /** Lifts the end user's own block for good, or takes the value out of another scope's note and message. */
  eraseFromBlock(draft: Draft, scope: Scope): void {
    const before = draft.state.blockRecord(scope);
    if (!before) return;
    if (!this.isKeyOf(scope)) {
      const { manual } = before;
      if (manual) decide(draft, scope, { manual: this.restOfManual(manual) });
      return;
    }
    decide(draft, scope, { manual: null });
    // Events that came after the counters were erased may have earned a new block, whose record must stay.
    if (draft.recordAfter(scope)?.block) return;
    draft.blockChanges.set(scopeKey(scope), { before, after: { scope: before.scope, block: null, isLast: true } });
  }

  isQuotedInManual({ note = "", message = "" }: Partial<Manual>): boolean {
    return this.isQuotedIn(note) || this.isQuotedIn(message);
  }

  private restOfManual({ note, message, until }: Manual): Manual {
    return { note: this.takenOutOf(note), ...(message !== undefined && { message: this.takenOutOf(message) }), until };
  }

  private restOfBlock(block: Block): Block {
    if (block.note === undefined || !this.isQuotedInManual(block)) return block;
    return { ...block, note: this.takenOutOf(block.note), message: this.restOfBlockMessage(block) };
  }

  private restOfBlockMessage(block: Block): string {
    const { message } = withoutNote(block);
    // A message that we generated names only the scope, and is kept: erasing user 1 must not remove "token 1" from it.
    const isOurs = block.reason !== "Manual" || message === withMessage({ ...block, message: undefined }).message;
    return isOurs ? message : this.takenOutOf(message);
  }
}

export interface ErasedRow {
  /** The row after erasure. It is the same buffer object if nothing was taken out. */
  bytes: Buffer;
  /** Set if the row still holds the value, because it is not a JSON object or because another field quotes it. */
  holds?: "malformed" | "quoting" | undefined;
}

/** Takes the end user's field out of a parked row. Every other field keeps its exact bytes. */
export function eraseFromRow(erasure: Erasure, row: Buffer, pers: Per[]): ErasedRow {
  const fields = readFields(row);
  if (!fields) {
    const text = row.toString();
    return { bytes: row, holds: erasure.isPartOf(text) || erasure.isPartOf(unescaped(text)) ? "malformed" : undefined };
  }
  const bytes = erasure.isIn(fields, pers) ? withoutField(row, erasure.field) : row;
  const isQuoted = stringsIn(bytes.toString()).some((text) => erasure.isQuotedIn(text));
  return { bytes, holds: isQuoted ? "quoting" : undefined };
}
