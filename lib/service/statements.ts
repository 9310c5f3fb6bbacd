import * as z from "zod";
import { type DayRange, holdsDay } from "../base/calendar.ts";
import type { Budget } from "../base/clock.ts";
import { compareUtf8 } from "../base/collections.ts";
import { idSchema } from "../base/fields.ts";
import { iso } from "../base/time.ts";
import { day } from "../contract/reports.ts";
import type { Closed, StatementList, StatementQuery } from "../contract/routes/statements.ts";
import type { Period } from "../model/balance/periods.ts";
import { passesFilter } from "../model/catalog/license.ts";
import type { Draft } from "../model/commit/draft.ts";
import { closePeriods, lastDayOf } from "../model/statements/close.ts";
import type { Statement } from "../model/statements/statement.ts";
import { statementsFrom } from "../store/license/statements.ts";
import { unassignedUsage } from "./catalog.ts";
import type { Core } from "./core.ts";
import { type Part, pageAcrossLicenses } from "./reports/across-licenses.ts";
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
  const { items, notes, ...end } = await pageAcrossLicenses(core, query, budget, {
    positionSchema,
    pace: () => ({ atOnce: LICENSES_AT_ONCE }),
    read: (license, resumed) => findStatements(core, license, query, resumed?.after),
  });
  return { items, licenses: notes, ...end };
}

/** Returns undefined if the license has no statement that the query asks for. */
async function findStatements(
  core: Core,
  id: string,
  query: StatementQuery,
  after: Dated | undefined,
): Promise<Part<Statement, StatementList["licenses"][number], Position> | undefined> {
  const { license } = await readLicense(core, id);
  if (!passesFilter(license, query)) return undefined;
  const statements = (await statementsFrom(core.db, id, after?.date ?? query.from))
    .map(({ statement }) => statement)
    .filter((statement) => holdsDay(query, statement.date) && (!after || compareStatements(statement, after) > 0))
    .sort(compareStatements);
  if (statements.length === 0) return undefined;
  return {
    items: statements,
    notes: [{ license: id, ...namingOf(license) }],
    after(count) {
      const last = statements[count - 1];
      return { license: id, after: last && { date: last.date, number: last.number } };
    },
  };
}
