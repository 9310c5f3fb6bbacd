import Big from "big.js";
import type { VNode } from "preact";
import { useCallback, useMemo, useState } from "preact/hooks";
import uPlot from "uplot";
import { addDays, monthsOf } from "../../../base/calendar.ts";
import { formatDate } from "../../../base/format-date.ts";
import { type ReportQuery, usedOf } from "../../../present/report.ts";
import { type LoadedReport, subjectOf } from "../data/report.ts";
import type { Series } from "../data/series.ts";
import { Amount, Bar, Text } from "../parts/values.tsx";
import { colour, FROM_ZERO, Plot, type PlotConfig } from "./plot.tsx";

interface ChartProps {
  report: LoadedReport;
  meter: string;
}

const colourName = (index: number): string => `series-${index + 1}`;

/**
 * Draws a report by day or month as stacked bars. The legend has exact amounts for the selected bar, or for all bars.
 */
export function StackedChart({ report: { reader, allSeries, unknownColumns }, meter }: ChartProps): VNode {
  const [point, setPoint] = useState<number | undefined>(undefined);
  const isByMonth = reader.query.by.includes("month");
  const columns = useMemo(() => columnsOf(reader.query), [reader]);
  const draw = useCallback(() => plotConfigOf(allSeries, columns, isByMonth), [allSeries, columns, isByMonth]);
  const column = point === undefined ? undefined : columns[point];
  const amountOf = ({ total, amounts }: Series): Big =>
    column === undefined ? total : (amounts.get(column) ?? new Big(0));
  const hasUnknowns = column === undefined ? unknownColumns.size > 0 : unknownColumns.has(column);
  /** Null if these series lack the meter, or if a 0 may only mean that their amounts are not known. */
  const sumOf = (some: Series[]): string | null => {
    const sum = some.reduce((soFar, series) => soFar.plus(amountOf(series)), new Big(0));
    return some.every(({ amounts }) => amounts.size === 0) || (hasUnknowns && sum.eq(0)) ? null : sum.toFixed();
  };
  return (
    <div class="chart">
      <p class="readout" aria-live="polite">
        <strong>
          <Amount value={sumOf(allSeries)} />
        </strong>{" "}
        <Text>{meter}</Text>{" "}
        {column === undefined
          ? "in all"
          : isByMonth
            ? `in ${formatDate(column, "month")}`
            : `on ${formatDate(column, "day")}`}
      </p>
      <Plot label={`Usage by ${isByMonth ? "month" : "day"}`} draw={draw} onPoint={setPoint} />
      <ul class="legend">
        {allSeries.map((series, index) => (
          <li key={colourName(index)}>
            <i style={{ background: `var(--${colourName(index)})` }} />
            <Text>{series.name}</Text>
            <Amount value={sumOf([series])} />
          </li>
        ))}
      </ul>
    </div>
  );
}

function columnsOf({ from, until, by }: ReportQuery): string[] {
  if (by.includes("month")) return monthsOf(from, addDays(until, -1));
  const days: string[] = [];
  for (let day = from; day < until; day = addDays(day, 1)) days.push(day);
  return days;
}

/**
 * uPlot cannot stack bars, so each series is drawn from 0 to its running total, and the shorter bars are painted over
 * the longer. Negative amounts stack downwards.
 */
function plotConfigOf(allSeries: Series[], columns: string[], isByMonth: boolean): PlotConfig {
  const reached = columns.map((column) => ({ column, above: 0, below: 0 }));
  const layers = allSeries.map((series, index) => ({
    fill: colour(colourName(index)),
    ends: reached.map((bar) => {
      const amount = series.amounts.get(bar.column)?.toNumber() ?? 0;
      if (amount === 0) return null;
      const side = amount > 0 ? "above" : "below";
      bar[side] += amount;
      return bar[side];
    }),
  }));
  layers.reverse();
  const paths = uPlot.paths.bars?.({ size: [0.72, 44] });
  const titleOf = (index: number): string => {
    const column = columns[index];
    return column === undefined ? "" : formatDate(column, isByMonth ? "shortMonth" : "shortDay");
  };
  return {
    data: [columns.map((_, index) => index), ...layers.map(({ ends }) => ends)],
    series: layers.map(({ fill }) => ({ fill, paths, width: 0, points: { show: false } })),
    scales: { x: { time: false, range: [-0.5, columns.length - 0.5] }, y: FROM_ZERO },
    xAxis: { incrs: [1, 2, 3, 5, 7, 14, 30, 60, 120, 240, 480], values: (_, splits) => splits.map(titleOf) },
  };
}

const MOST_BARS = 10;

/** Draws a report's largest rows as bars, scaled so that the first fills the width. */
export function Ranking({ report: { reader, rows }, meter }: ChartProps): VNode {
  const bars = rows
    .slice(0, MOST_BARS)
    .map((row) => ({ name: subjectOf(row, reader.query), used: usedOf(row, meter) }));
  const largest = Number(bars[0]?.used ?? 0);
  return (
    <div class="chart">
      <p class="readout">
        <strong>
          <Amount value={reader.sumOf(meter)} />
        </strong>{" "}
        <Text>{meter}</Text> in all{rows.length > bars.length && `. These ${MOST_BARS} used most.`}
      </p>
      <ol class="ranking">
        {bars.map(({ name, used }) => (
          <li key={name}>
            <Text>{name}</Text>
            <Bar share={largest > 0 ? Number(used ?? 0) / largest : 0} />
            <Amount value={used} />
          </li>
        ))}
      </ol>
    </div>
  );
}
