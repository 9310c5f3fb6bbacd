import Big from "big.js";
import type { VNode } from "preact";
import { useCallback, useContext, useMemo, useState } from "preact/hooks";
import type uPlot from "uplot";
import { usedOf } from "../../../present/report.ts";
import { callsAddress, useAddress } from "../address.ts";
import { type LoadedReport, NO_HOUR, subjectOf } from "../data/report.ts";
import type { Series } from "../data/series.ts";
import { Amount, Bar, CallsLink, Text, Zone } from "../parts/values.tsx";
import { colourName, stackedBars } from "./bars.ts";
import { columnsOf } from "./columns.ts";
import { Plot } from "./plot.tsx";

interface ChartProps {
  report: LoadedReport;
  meter: string;
}

/** Draws a report over time as stacked bars. The legend has exact amounts for the selected bar, or for all bars. */
export function StackedChart({ report: { reader, allSeries, unknownColumns }, meter }: ChartProps): VNode {
  const [point, setPoint] = useState<number | undefined>(undefined);
  const { withChanges } = useAddress();
  const zone = useContext(Zone);
  const columns = useMemo(() => {
    const found = allSeries.flatMap(({ amounts }) => [...amounts.keys()]).filter((name) => name !== NO_HOUR);
    return columnsOf(reader.query, zone, found);
  }, [reader, zone, allSeries]);
  const draw = useCallback((library: typeof uPlot) => stackedBars(library, allSeries, columns), [allSeries, columns]);
  const column = point === undefined ? undefined : columns.names[point];
  const amountOf = ({ total, amounts }: Series): Big =>
    column === undefined ? total : (amounts.get(column) ?? new Big(0));
  const hasUnknowns = column === undefined ? unknownColumns.size > 0 : unknownColumns.has(column);
  /** Null if these series lack the meter, or if a 0 may only mean that their amounts are not known. */
  const sumOf = (some: Series[]): string | null => {
    const sum = some.reduce((soFar, series) => soFar.plus(amountOf(series)), new Big(0));
    return some.every(({ amounts }) => amounts.size === 0) || (hasUnknowns && sum.eq(0)) ? null : sum.toFixed();
  };
  const addressAt = (index: number, height: number | undefined): string | undefined => {
    const name = columns.names[index];
    if (name === undefined) return undefined;
    const license = reader.query.license ?? seriesAt(allSeries, name, height)?.license;
    // Calls are listed for one license. A bar of several leads to that day's report, whose rows lead to their calls.
    return license === undefined
      ? withChanges({ day: name })
      : callsAddress({ license, [columns.step]: name }, reader.query);
  };
  return (
    <div class="chart">
      <p class="readout" aria-live="polite">
        <strong>
          <Amount value={sumOf(allSeries)} />
        </strong>{" "}
        <Text>{meter}</Text> {column === undefined ? "in all" : columns.describe(column)}
        {column === undefined && allSeries.some(({ amounts }) => amounts.has(NO_HOUR)) && ", some of it with no hour"}
      </p>
      <Plot label={`Usage by ${columns.step}`} draw={draw} onPoint={setPoint} addressAt={addressAt} />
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

/** The series whose part of a bar is at this height. */
function seriesAt(allSeries: Series[], column: string, height = Number.POSITIVE_INFINITY): Series | undefined {
  let reached = 0;
  return allSeries.find(({ amounts }) => {
    reached += Math.max(0, amounts.get(column)?.toNumber() ?? 0);
    return reached > height;
  });
}

const MOST_BARS = 10;

/** Draws a report's largest rows as bars, scaled so that the first fills the width. */
export function Ranking({ report: { reader, rows }, meter }: ChartProps): VNode {
  const bars = rows.slice(0, MOST_BARS).map((row) => ({
    name: subjectOf(row, reader.query),
    used: usedOf(row, meter),
    href: callsAddress(row, reader.query),
  }));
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
        {bars.map(({ name, used, href }) => (
          <li key={name}>
            <CallsLink href={href}>
              <Text>{name}</Text>
            </CallsLink>
            <Bar share={largest > 0 ? Number(used ?? 0) / largest : 0} />
            <Amount value={used} />
          </li>
        ))}
      </ol>
    </div>
  );
}
