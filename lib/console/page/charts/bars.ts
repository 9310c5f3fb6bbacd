import type uPlot from "uplot";
import type { Series } from "../data/series.ts";
import type { Columns } from "./columns.ts";
import { colour, FROM_ZERO, type PlotConfig } from "./plot.tsx";

const BARS_PER_LABEL: Record<Columns["step"], number[]> = {
  hour: [1, 2, 3, 6, 12, 24, 48, 168, 336],
  day: [1, 2, 3, 5, 7, 14, 30, 60, 120],
  month: [1, 2, 3, 6, 12, 24, 60, 120, 480],
};

export const colourName = (index: number): string => `series-${index + 1}`;

/**
 * uPlot cannot stack bars, so each series is drawn from 0 to its running total, and the shorter bars are painted over
 * the longer. Negative amounts stack downwards.
 */
export function stackedBars(
  library: typeof uPlot,
  allSeries: Pick<Series, "amounts">[],
  { step, names: columns, label }: Columns,
): PlotConfig {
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
  const paths = library.paths.bars?.({ size: [0.72, 44] });
  const titleOf = (index: number): string => {
    const column = columns[index];
    return column === undefined ? "" : label(column);
  };
  return {
    data: [columns.map((_, index) => index), ...layers.map(({ ends }) => ends)],
    series: layers.map(({ fill }) => ({ fill, paths, width: 0, points: { show: false } })),
    scales: { x: { time: false, range: [-0.5, columns.length - 0.5] }, y: FROM_ZERO },
    xAxis: { incrs: BARS_PER_LABEL[step], values: (_, splits) => splits.map(titleOf) },
  };
}
