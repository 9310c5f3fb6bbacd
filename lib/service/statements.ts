import { pMapIterable } from "p-map";
import * as z from "zod";
import { type DayRange, holdsDay } from "../base/calendar.ts";
import type { Budget } from "../base/clock.ts";
import { compareUtf8 } from "../base/collections.ts";
import { countFitting, decodeCursor, encodeCursor, jsonBytes, PAGE_BYTES } from "../base/cursor.ts";
import { idSchema } from "../base/fields.ts";
import { iso } from "../base/time.ts";
import { day, type Naming } from "../contract/reports.ts";
import type { Closed, StatementList, StatementQuery } from "../contract/routes/statements.ts";
import type { Period } from "../model/balance/periods.ts";
import { passesFilter } from "../model/catalog/license.ts";
import type { Draft } from "../model/commit/draft.ts";
import { closePeriods, lastDayOf } from "../model/statements/close.ts";
import type { Statement } from "../model/statements/statement.ts";
import { licensesFrom } from "../store/license/catalogs.ts";
import { statementsFrom } from "../store/license/statements.ts";
import { unassignedUsage } from "./catalog.ts";
import { type Core, Skipped } from "./core.ts";
import { namingOf, readLicense } from "./reports/lists.ts";

export interface CloseRequest extends DayRange {
  license: string;
  dryRun: boolean;
  by: string;
}

/** Closes a range of days in one commit. Of two closes at once, the later to commit finds the other's statements. */
export async function close({ ledger }: Core, { license, dryRun, by, ...range }: CloseRequest): Promise<Closed> {
  const change = (draft: Draft): Closed => {
    const { statements, alreadyStated, notEnded, earlier } = closePeriods(draft, range);
    return {
      license,
      // A draft that is only tried out has no author.
      statements: statements.map((statement) => ({ ...statement, by })),
      alreadyStated: alreadyStated.length,
      notEnded: notEnded.map(inBrief),
      earlier: earlier.map(inBrief),
      unassigned: unassignedUsage(draft),
    };
  };
  if (dryRun) return ledger.browse(license, (reader) => reader.tryOut(change));
  return ledger.update(license, { by, why: "close" }, change);
}

function inBrief(period: Period): Closed["earlier"][number] {
  return { period: period.id, date: lastDayOf(period), until: iso(period.until) };
}

const LICENSES_AT_ONCE = 32;

/** Where a list resumes: at a license and, if some of its statements have been listed, after the last of those. */
const positionSchema = z.object({
  license: idSchema,
  after: z.object({ date: day, number: z.int() }).optional(),
});
type Position = z.output<typeof positionSchema>;

type Dated = Pick<Statement, "date" | "number">;
const compareStatements = (a: Dated, b: Dated): number => compareUtf8(a.date, b.date) || a.number - b.number;

export async function listStatements(core: Core, query: StatementQuery, budget: Budget): Promise<StatementList> {
  if (query.license !== undefined) await readLicense(core, query.license);
  const fitsQuery = ({ license }: Position): boolean => (query.license ?? license) === license;
  const start = query.cursor === undefined ? undefined : decodeCursor(positionSchema.refine(fitsQuery), query.cursor);
  const skipped = new Skipped(core);
  const read = async (license: string): Promise<{ license: string; found: Found | undefined }> => {
    const after = license === start?.license ? start.after : undefined;
    return { license, found: await skipped.attempt(license, () => findStatements(core, license, query, after)) };
  };
  const ids = query.license === undefined ? licensesFrom(core.db, start?.license) : [query.license];
  const list: StatementList = { items: [], licenses: [], next: null };
  const endAt = (position: Position | undefined): StatementList => ({
    ...list,
    next: position ? encodeCursor(position) : null,
    unreadable: skipped.unreadable,
  });
  let room = PAGE_BYTES;
  let isFirst = true;
  for await (const { license, found } of pMapIterable(ids, read, { concurrency: LICENSES_AT_ONCE })) {
    if (!isFirst && (room <= 0 || budget() <= 0)) return endAt({ license });
    isFirst = false;
    if (!found) continue;
    const fitting = found.statements.slice(0, countFitting(found.statements, room));
    list.items.push(...fitting);
    list.licenses.push({ license, ...found.naming });
    room -= jsonBytes([fitting, found.naming]);
    const last = fitting.at(-1);
    if (last && fitting.length < found.statements.length)
      return endAt({ license, after: { date: last.date, number: last.number } });
  }
  return endAt(undefined);
}

interface Found {
  naming: Naming;
  statements: Statement[];
}

/** Returns undefined if the license has no statement that the query asks for. */
async function findStatements(
  core: Core,
  id: string,
  query: StatementQuery,
  after: Dated | undefined,
): Promise<Found | undefined> {
  const { license } = await readLicense(core, id);
  if (!passesFilter(license, query)) return undefined;
  const statements = (await statementsFrom(core.db, id, after?.date ?? query.from))
    .map(({ statement }) => statement)
    .filter((statement) => holdsDay(query, statement.date) && (!after || compareStatements(statement, after) > 0))
    .sort(compareStatements);
  return statements.length > 0 ? { naming: namingOf(license), statements } : undefined;
}
