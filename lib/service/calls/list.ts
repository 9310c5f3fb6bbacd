import type { Budget } from "../../base/clock.ts";
import { jsonBytes } from "../../base/cursor.ts";
import type { CallQuery, Calls } from "../../contract/calls.ts";
import { keptValue } from "../../model/calls/details.ts";
import {
  type CallView,
  callsCompleteFrom,
  callViewer,
  checkKept,
  isCall,
  type KeptCall,
  type KeptUse,
  keptField,
} from "../../model/calls/kept.ts";
import { holds, reachesBefore, readRange } from "../../model/calls/range.ts";
import { readMarker } from "../../store/license/markers.ts";
import type { Core } from "../core.ts";
import { scanCalls } from "./scan.ts";

/** The first page is small, so that the user soon sees something. */
const FIRST_PAGE_BYTES = 100_000;
/** Each page reads the journal again, so the others are as large as Lambda's 6 MB allow after escaping. */
const LATER_PAGE_BYTES = 4_000_000;

/** A page of a license's calls. It holds everything that was committed before it was asked for. */
export async function listCalls(core: Core, query: CallQuery, budget: Budget): Promise<Calls> {
  const { id, uuid, cursor } = query;
  const keptSince = await core.dedupe.startAt(core.clock.now());
  const place = uuid === undefined ? undefined : (await readMarker(core.db, "event", uuid))?.call;
  return core.ledger.browse(id, async (reader) => {
    const { range, show, completeFrom } = await reader.ask((view) => {
      checkKept(view.license, "fields", Object.keys(query.fields ?? {}));
      const range = readRange(query, view.license.timezone);
      const day = callsCompleteFrom(view, keptSince);
      const isIncomplete = day !== undefined && reachesBefore(range, day, view.license.timezone);
      return { range, show: callViewer(view), completeFrom: isIncomplete ? day : undefined };
    });
    const passes = filterOf(query);
    // DynamoDB deletes expired items days late, and a list must not depend on that.
    const isWanted = (use: KeptUse): use is KeptCall => isCall(use) && use.call.at >= keptSince && passes(use);
    const calls = await reader.openCalls();
    if (uuid !== undefined) {
      const found = place?.license === id ? (await calls.at(place)).filter(isWanted) : [];
      return {
        items: found.filter((kept) => holds(range, kept.day, kept.call.at)).map(show),
        next: null,
        completeFrom,
      };
    }
    const items: CallView[] = [];
    let room = cursor === undefined ? FIRST_PAGE_BYTES : LATER_PAGE_BYTES;
    const take = (use: KeptUse): boolean => {
      if (!isWanted(use)) return true;
      const item = show(use);
      items.push(item);
      room -= jsonBytes(item);
      return room > 0;
    };
    return { next: await scanCalls(calls, { range, cursor, budget, take }), items, completeFrom };
  });
}

function filterOf({ consumer, token, nexus, uuid, fields = {} }: CallQuery): (kept: KeptCall) => boolean {
  const values = Object.keys(fields).map((name) => ({ name, value: keptValue(name, fields) }));
  const is = (wanted: string | undefined, found: string | undefined): boolean =>
    wanted === undefined || wanted === found;
  return (kept) =>
    is(consumer, kept.consumer) &&
    is(token, kept.token) &&
    is(nexus, kept.nexus) &&
    is(uuid, kept.call.uuid) &&
    values.every(({ name, value }) => value === (keptField(kept.call, name) ?? ""));
}
