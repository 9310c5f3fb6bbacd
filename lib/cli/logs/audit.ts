import { formatAmount, parseAmount } from "../../base/amount.ts";
import { idText } from "../../base/fields.ts";
import { iso } from "../../base/time.ts";
import { type ApiClient, ApiError } from "../../contract/client.ts";
import type { Backfill, Backfilled } from "../../contract/rows.ts";
import type { CallView } from "../../model/calls/kept.ts";
import { readFields } from "../../model/usage/event.ts";
import { MOST_LISTED } from "./send.ts";
import { UuidMap } from "./uuids.ts";

/** What the kept calls say of a log. The lists have only the first `MOST_LISTED`. */
export interface Findings {
  /**
   * The events that were counted with another amount than the log gives. `counted` is null if the call is not found.
   */
  differing: number;
  differingCalls: { uuid: string; inLog: string; counted: string | null }[];
  /** The calls of the log's clients, within its time range, that it lacks. */
  extra: number;
  extraCalls: (CallView & { license: string })[];
  /** The licenses whose calls do not reach back to the log's start. */
  incomplete: { license: string; completeFrom: string }[];
}

/** Compares a log with what has been counted, in both directions. */
export class Audit {
  /** A dry run stores nothing, so without this an event repeated in a later batch would be reported missing twice. */
  private readonly missing = new UuidMap();
  private readonly others = new UuidMap();
  /** The uuids that were counted as something else than the log says. */
  private readonly conflicts = new Map<string, Findings["differingCalls"][number]>();
  private readonly clients = new Set<string | undefined>();
  private readonly licenses = new Set<string>();

  async check(rows: string[], send: (body: Backfill) => Promise<Backfilled>): Promise<Backfilled> {
    const fields = rows.map((row) => readFields(Buffer.from(row)));
    const uuids = fields.map((row) => idText(row?.uuid));
    const missingBefore = uuids.flatMap((uuid, index) => {
      const fingerprint = uuid && this.missing.get(uuid);
      return fingerprint ? { index, fingerprint } : [];
    });
    const result = await send({ rows, missingBefore });
    const fingerprints = new Map(result.missing.map(({ index, fingerprint }) => [index, fingerprint]));
    const conflicts = new Set(
      result.rejected.flatMap(({ index, reason }) => (reason === "uuid-conflict" ? index : [])),
    );
    for (const [index, uuid] of uuids.entries()) {
      if (uuid === undefined) continue;
      this.clients.add(idText(fields[index]?.client));
      (fingerprints.has(index) ? this.missing : this.others).add(uuid, fingerprints.get(index));
      // Two rows of the log can also conflict with each other.
      if (!conflicts.has(index) || this.missing.get(uuid)) continue;
      this.conflicts.set(uuid, { uuid, inLog: formatAmount(parseAmount(fields[index]?.aToken) ?? 0n), counted: null });
    }
    for (const license of result.licenses) this.licenses.add(license);
    return result;
  }

  /** Reads the calls from the log's first time to its last, once all of its rows have been checked. */
  async compare(api: ApiClient, first: string | null, last: string | null): Promise<Findings> {
    const found: Omit<Findings, `differing${string}`> = { extra: 0, extraCalls: [], incomplete: [] };
    const note = (license: string, call: CallView): void => {
      const conflict = this.conflicts.get(call.uuid);
      if (conflict) conflict.counted = call.aToken;
      const isExtra = this.clients.has(call.client) && !this.others.get(call.uuid) && !this.missing.get(call.uuid);
      if (isExtra && ++found.extra <= MOST_LISTED) found.extraCalls.push({ license, ...call });
    };
    const read = async (id: string, from: string, until: string): Promise<void> => {
      for await (const { items, completeFrom, next } of api.pages("listCalls", { params: { id, from, until } })) {
        for (const call of items) note(id, call);
        if (completeFrom && next === null) found.incomplete.push({ license: id, completeFrom });
      }
    };
    if (first !== null && last !== null)
      for (const id of this.licenses) await read(id, first, iso(Date.parse(last) + 1)).catch(unlessDeleted);
    const differing = [...this.conflicts.values()].filter(({ inLog, counted }) => inLog !== counted);
    return { differing: differing.length, differingCalls: differing.slice(0, MOST_LISTED), ...found };
  }
}

/** A marker outlives its license, and still names it. */
function unlessDeleted(error: unknown): void {
  if (!(error instanceof ApiError && error.problem.code === "not-found")) throw error;
}
