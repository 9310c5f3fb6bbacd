import type { VNode } from "preact";
import type { DayRange } from "../../../../base/calendar.ts";
import { DAY_MS } from "../../../../base/time.ts";
import { MOST_DAYS_OF_BALANCE } from "../../../../contract/reports.ts";
import type { AnyGrouping } from "../../../../model/calls/groups.ts";
import { type Choices, chosen, useAddress } from "../../address.ts";
import { BalanceChart } from "../../charts/balance-chart.tsx";
import { StackedChart } from "../../charts/report-charts.tsx";
import { useReport } from "../../data/report.ts";
import { Segments } from "../../parts/controls.tsx";
import { Panel } from "../../parts/layout.tsx";
import { WithRange } from "../../parts/range.tsx";
import { Empty, Loaded, ReportNotices } from "../../parts/states.tsx";
import { type LicenseProps, useOutlook } from "./outlook.ts";
import { TopUsers } from "./top-users.tsx";

const STEPS = [
  ["day", "Days"],
  ["hour", "Hours"],
] as const;

/** A longer range is drawn by month, because a day's bar would be thinner than a pixel. */
const MOST_DAYS_DRAWN = 370;
const MOST_DAYS_BY_HOUR = 31;

export function Usage({ outlook }: LicenseProps): VNode {
  return (
    <WithRange today={outlook.today}>
      {(range) => (
        <>
          <div class="halves">
            <Balance outlook={outlook} range={range} />
            <UsageOverTime outlook={outlook} range={range} />
          </div>
          <TopUsers outlook={outlook} range={range} />
        </>
      )}
    </WithRange>
  );
}

/** The chart ignores the range's last day: it always runs up to now, where the projection starts. */
function Balance({ outlook: { license, today }, range }: LicenseProps & { range: DayRange }): VNode {
  const daysSinceFirst = (Date.parse(today) - Date.parse(range.from)) / DAY_MS + 1;
  const days = Math.max(1, Math.min(daysSinceFirst, MOST_DAYS_OF_BALANCE));
  const state = useOutlook(license, days);
  return (
    <Panel title="Balance">
      <Loaded state={state} what="the balance">
        {(outlook) =>
          outlook.course.some(({ left }) => left !== null) ? (
            <BalanceChart outlook={outlook} days={days} />
          ) : (
            <Empty>No quota with a cap was active in these days, so there is no balance to draw.</Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}

function UsageOverTime({ outlook: { license, keep }, range }: LicenseProps & { range: DayRange }): VNode {
  const { query, change } = useAddress();
  const stackings: Choices<AnyGrouping> = [
    ["nexus", "By model"],
    ["consumer", "By consumer"],
    ...keep.map((field) => [`field:${field}`, `By ${field}`] as const),
  ];
  const stacking = chosen(stackings, query.stack);
  const days = (Date.parse(range.until) - Date.parse(range.from)) / DAY_MS;
  const hasHours = days <= MOST_DAYS_BY_HOUR;
  const step = hasHours ? chosen(STEPS, query.step) : days > MOST_DAYS_DRAWN ? "month" : "day";
  const state = useReport({ license, ...range, by: [stacking, step] }, "aToken");
  const tools = (
    <>
      {hasHours && <Segments label="Step" choices={STEPS} value={step} onChoose={(step) => change({ step })} />}
      <Segments label="Stacked" choices={stackings} value={stacking} onChoose={(stack) => change({ stack })} />
    </>
  );
  return (
    <Panel title={`Usage by ${step}`} hint="Click a bar for its calls." tools={tools}>
      <Loaded state={state} what="the usage">
        {(report) => (
          <>
            <ReportNotices report={report} only="aToken" />
            {report.rows.length > 0 ? (
              <StackedChart report={report} meter="aToken" />
            ) : (
              <Empty>No usage in these days. Try a longer range.</Empty>
            )}
          </>
        )}
      </Loaded>
    </Panel>
  );
}
