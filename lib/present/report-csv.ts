import type { Naming, ReportRow } from "../contract/reports.ts";
import { amountCell, type Cell } from "./csv.ts";
import { csvNaming } from "./naming.ts";
import { type ReportReading, usedOf } from "./report-reading.ts";

interface ReportColumns {
  header: Cell[];
  cellsOf(row: ReportRow): Cell[];
}

/** A report's CSV, with columns for the names and labels of these licenses, and for these meters. */
export function reportColumns(reading: ReportReading, licenses: Naming[], meters: Set<string>): ReportColumns {
  const { by } = reading.query;
  const naming = csvNaming(licenses);
  return {
    header: ["license", ...naming.titles, ...by, ...meters, "completeFrom"],
    cellsOf(row) {
      const added = Object.keys(row.used).find((meter) => !meters.has(meter));
      if (added) throw new Error(`License ${row.license} gained the meter ${added} during the report. Run it again.`);
      const amounts = [...meters].map((meter) => amountCell(usedOf(row, meter)));
      return [
        row.license,
        ...naming.cellsOf(row),
        ...by.map((name) => row[name]),
        ...amounts,
        reading.completeFrom(row),
      ];
    },
  };
}
