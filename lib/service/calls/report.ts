import * as z from "zod";
import type { Budget } from "../../base/clock.ts";
import { decodeCursor, encodeCursor, jsonBytes, PAGE_BYTES } from "../../base/cursor.ts";
import type { Report } from "../../contract/reports.ts";
import { type AnyGrouping, CallGroups, fieldsOf, needsCalls } from "../../model/calls/groups.ts";
import { callsCompleteFrom, checkKept, type KeptUse } from "../../model/calls/kept.ts";
import { ALL_TIMES } from "../../model/calls/range.ts";
import type { Core } from "../core.ts";
import { incompleteAt, type ReportRequest, reportDays } from "../reports/days.ts";
import { isAskedFor, namingOf } from "../reports/lists.ts";
import { scanCalls } from "./scan.ts";

type Request = Omit<ReportRequest, "by"> & { by: AnyGrouping[] };

/**
 * The days before `split` lack calls, so they are reported from their totals first. The cursor keeps that day, since it
 * moves on at midnight, and a day must not be reported twice.
 */
const positionSchema = z.object({
  split: z.iso.date(),
  from: z.enum(["totals", "calls"]),
  cursor: z.string().optional(),
});
type Position = z.output<typeof positionSchema>;

/** A page of a report: from the daily totals, unless it is by hour or by a field. */
export async function report(core: Core, request: Request, budget: Budget): Promise<Report> {
  const { license, from, until } = request;
  const by = request.by.filter((grouping) => !needsCalls(grouping));
  if (license === undefined || by.length === request.by.length) return reportDays(core, { ...request, by }, budget);
  if (!(await isAskedFor(core, license, request))) return { items: [], incomplete: [], next: null };
  const keptSince = await core.dedupe.startAt(core.clock.now());
  const { naming, firstKept, incomplete } = await core.ledger.inspect(license, (view) => {
    checkKept(view.license, "by", fieldsOf(request.by));
    const firstKept = callsCompleteFrom(view, keptSince) ?? from;
    return { naming: namingOf(view.license), firstKept, incomplete: incompleteAt(view, from) };
  });
  const start: Position =
    firstKept > from
      ? { split: [firstKept, until].sort()[0] ?? until, from: "totals" }
      : { split: from, from: "calls" };
  const position = request.cursor === undefined ? start : decodeCursor(positionSchema, request.cursor);
  const { split, cursor } = position;
  if (firstKept > from) incomplete.push({ license, ...naming, completeFrom: firstKept, calls: true });

  if (position.from === "totals") {
    const page = await reportDays(core, { license, from, until: split, by, cursor }, budget);
    const unknown = Object.fromEntries(request.by.filter(needsCalls).map((grouping) => [grouping, null]));
    const next = encodeCursor(page.next ? { ...position, cursor: page.next } : { split, from: "calls" });
    return { ...page, items: page.items.map((row) => ({ ...row, ...unknown })), incomplete, next };
  }
  return core.ledger.browse(license, async (reader) => {
    const groups = await reader.ask((view) => new CallGroups(view, request.by));
    let room = PAGE_BYTES;
    const take = (use: KeptUse): boolean => {
      const begun = groups.add(use);
      if (begun) room -= jsonBytes([license, naming, begun]);
      return room > 0;
    };
    const range = { days: { from: split, until }, times: ALL_TIMES };
    const next = await scanCalls(await reader.openCalls(), { range, cursor, budget, take });
    const items = groups.all().map(({ labels, used }) => ({ license, ...naming, ...labels, used }));
    return { items, incomplete, next: next && encodeCursor({ ...position, cursor: next }) };
  });
}
