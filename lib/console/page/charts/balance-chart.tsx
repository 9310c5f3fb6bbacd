import type { VNode } from "preact";
import { useCallback, useState } from "preact/hooks";
import type uPlot from "uplot";
import { localDay } from "../../../base/calendar.ts";
import { formatDate } from "../../../base/format-date.ts";
import { DAY_MS } from "../../../base/time.ts";
import type { LicenseOutlook } from "../../../contract/reports.ts";
import { licenseAddress } from "../address.ts";
import { Amount, estimate, Time } from "../parts/values.tsx";
import { colour, FROM_ZERO, Plot, type PlotConfig } from "./plot.tsx";

/** Draws the balance over the last `days`, and its projection as a dashed line for at most as many days ahead. */
export function BalanceChart({ outlook, days }: { outlook: LicenseOutlook; days: number }): VNode {
  const { course, projection } = outlook;
  const [point, setPoint] = useState<number | undefined>(undefined);
  const draw = useCallback((library: typeof uPlot) => plotConfigOf(library, outlook, days), [outlook, days]);
  const isProjected = point === course.length && projection !== null;
  const shown = isProjected
    ? { ...projection, left: estimate(projection.left) }
    : course.slice(0, (point ?? course.length) + 1).findLast(({ left }) => left !== null);
  const addressAt = (index: number): string | undefined => {
    const at = course[index]?.at;
    // What is left at midnight is the outcome of the day before it.
    const day = at && localDay(Date.parse(at) - 1, outlook.timezone);
    return day && licenseAddress(outlook.license, { view: "calls", from: day, through: day });
  };
  return (
    <div class="chart">
      <p class="readout" aria-live="polite">
        <strong>
          <Amount value={shown?.left} />
        </strong>{" "}
        {isProjected ? "projected for" : "left at"} <Time at={shown?.at ?? null} />
      </p>
      <Plot label="The balance against time" draw={draw} onPoint={setPoint} addressAt={addressAt} />
      <ul class="legend brief">
        <li>
          <i class="stroke" />
          Left, with grants
        </li>
        {projection && (
          <li>
            <i class={outlook.runsOutOn ? "stroke dashed warning" : "stroke dashed"} />
            Forecast
          </li>
        )}
      </ul>
    </div>
  );
}

function plotConfigOf(
  library: typeof uPlot,
  { course, projection, timezone, runsOutOn }: LicenseOutlook,
  days: number,
): PlotConfig {
  const points = projection ? [...course, projection] : course;
  const times = points.map(({ at }) => Date.parse(at));
  const amounts = points.map(({ left }) => (left === null ? null : Number(left)));
  const latest = course.length - 1;
  const horizon = (times[latest] ?? 0) + days * DAY_MS;
  const line = { width: 2, points: { show: false } };
  return {
    data: [
      times,
      amounts.map((left, index) => (index <= latest ? left : null)),
      amounts.map((left, index) => (index >= latest ? left : null)),
    ],
    series: [
      { ...line, stroke: colour("series-1"), fill: colour("area") },
      {
        ...line,
        stroke: colour(runsOutOn ? "warning-mark" : "muted"),
        dash: [5, 5].map((px) => px * devicePixelRatio),
      },
    ],
    scales: { x: { range: (_, first, last) => [first, Math.min(last, horizon)] }, y: FROM_ZERO },
    tzDate: (at) => library.tzDate(new Date(at), timezone),
    xAxis: {
      values: (_plot, splits, _axis, _space, stepMs) =>
        splits.map((at) => formatDate(at, stepMs < DAY_MS ? "clock" : "shortDay", timezone)),
    },
  };
}
