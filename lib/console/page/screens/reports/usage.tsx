import type { VNode } from "preact";
import { addDays } from "../../../../base/calendar.ts";
import { formatDate } from "../../../../base/format-date.ts";
import type { ReportRow } from "../../../../contract/reports.ts";
import type { Grouping } from "../../../../model/usage/days.ts";
import type { LicenseChoice } from "../../../../present/closing.ts";
import type { Cell } from "../../../../present/csv.ts";
import { incompleteMark, reportColumns, usedOf, wholeMonth } from "../../../../present/report.ts";
import { pluralize } from "../../../../present/words.ts";
import { dayIn, useAddress } from "../../address.ts";
import { Ranking, StackedChart } from "../../charts/report-charts.tsx";
import { type LoadedReport, useReport } from "../../data/report.ts";
import { amountColumn, byText, GROUPING_TITLES, groupingColumn } from "../../parts/columns.tsx";
import { Select } from "../../parts/controls.tsx";
import { CsvButton } from "../../parts/csv.tsx";
import { Panel } from "../../parts/layout.tsx";
import { Empty, Loaded, ReportNotices } from "../../parts/states.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import { Amount, LicenseLink, Text } from "../../parts/values.tsx";

const OFFERED: Grouping[] = ["consumer", "token", "nexus", "day"];

export function MonthsUsage({ month, choice }: { month: string; choice: LicenseChoice }): VNode {
  const { query, change, withChanges } = useAddress();
  const by = OFFERED.filter((name) => query.by?.split(",").includes(name));
  const meter = query.meter ?? "aToken";
  const day = dayIn(query.day);
  const range = day ? { from: day, until: addDays(day, 1) } : wholeMonth(month);
  const state = useReport({ ...choice, ...range, by }, meter);
  const whole = state.progress?.isComplete ? state.progress.value : undefined;
  const toggle = (name: Grouping): void =>
    change({ by: OFFERED.filter((each) => by.includes(each) !== (each === name)).join(",") });
  return (
    <>
      <div class="tools">
        <fieldset class="segments" aria-label="Grouped by license, and by">
          {OFFERED.map((name) => (
            <label key={name}>
              <input type="checkbox" checked={by.includes(name)} onChange={() => toggle(name)} />
              {GROUPING_TITLES[name]}
            </label>
          ))}
        </fieldset>
        <CsvButton
          name={`${["usage", day ?? month, ...by].join("-")}.csv`}
          records={whole && (() => recordsOf(whole))}
        />
        {day && <a href={withChanges({ day: undefined })}>Show the whole month</a>}
      </div>
      <Loaded state={state} what="the report">
        {(report) => (
          <>
            <ReportNotices report={report} />
            <Results report={report} title={day ? formatDate(day, "day") : formatDate(month, "month")} meter={meter} />
          </>
        )}
      </Loaded>
    </>
  );
}

function* recordsOf({ reader, rows }: LoadedReport): Generator<Cell[]> {
  const all = [...rows, ...reader.unknownRows()];
  const { header, cellsOf } = reportColumns(reader, all, new Set(reader.total.keys()));
  yield header;
  for (const row of all) yield cellsOf(row);
}

function Results({ report, title, meter }: { report: LoadedReport; title: string; meter: string }): VNode {
  const { change } = useAddress();
  const { reader, rows } = report;
  const { by } = reader.query;
  if (rows.length === 0) {
    return (
      <div class="panel">
        <Empty>No usage in {title}. Try another month, or other licenses.</Empty>
      </div>
    );
  }
  const meters = [...reader.total.keys()];
  const choices = [...new Set([...meters, meter])].map((name) => [name, name] as const);
  const columns: Column<ReportRow>[] = [
    {
      title: "License",
      cell: (row) => (
        <>
          <LicenseLink id={row.license} name={row.name} />
          {row.name && (
            <span class="faint">
              {" "}
              <Text>{row.license}</Text>
            </span>
          )}
          {reader.completeFrom(row) && <small>{incompleteMark(reader.incompleteIn(row))}</small>}
        </>
      ),
      order: byText(({ license, name = license }) => name.toLowerCase()),
    },
    ...by.map((name) => groupingColumn(name, reader.query)),
    ...meters.map((name) => amountColumn<ReportRow>(name, (row) => usedOf(row, name))),
  ];
  const totals = meters.map((name) => <Amount key={name} value={reader.sumOf(name)} />);
  return (
    <>
      <Panel
        title={title}
        tools={
          <Select label="Meter" choices={choices} value={meter} onChoose={(chosen) => change({ meter: chosen })} />
        }
      >
        {by.includes("day") ? (
          <StackedChart report={report} meter={meter} />
        ) : (
          <Ranking report={report} meter={meter} />
        )}
      </Panel>
      <div class="panel">
        <Table
          label="Report"
          rows={rows}
          columns={columns}
          footer={[`Total of ${pluralize(rows.length, "row")}`, ...by.map(() => null), ...totals]}
        />
      </div>
    </>
  );
}
