import Big from "big.js";
import type { VNode } from "preact";
import { useCallback, useMemo, useState } from "preact/hooks";
import type uPlot from "uplot";
import type { DayRange } from "../../../base/calendar.ts";
import { ownValue } from "../../../base/collections.ts";
import { formatDate } from "../../../base/format-date.ts";
import type { Customer, CustomerDay } from "../../../contract/customer.ts";
import { isShortEnough, MOST_CUSTOMER_DAYS } from "../../../contract/routes/customer.ts";
import { amountCell, type Cell } from "../../../present/csv.ts";
import { capitalised } from "../../../present/words.ts";
import { useAddress } from "../address.ts";
import { stackedBars } from "../charts/bars.ts";
import { columnsOf } from "../charts/columns.ts";
import { Plot } from "../charts/plot.tsx";
import { useApiQuery } from "../data/queries.ts";
import { amountColumn } from "../parts/columns.tsx";
import { CsvButton } from "../parts/csv.tsx";
import { Notice, Notices, Panel } from "../parts/layout.tsx";
import { WithRange } from "../parts/range.tsx";
import { Loaded } from "../parts/states.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Amount, CallsLink } from "../parts/values.tsx";
import type { CustomerProps } from "./page.tsx";
import { meterName } from "./words.ts";

export function Usage({ customer }: CustomerProps): VNode {
  return (
    <WithRange today={customer.today}>
      {(range) =>
        isShortEnough(range) ? (
          <Days customer={customer} range={range} />
        ) : (
          <Notice tone="plain">Choose at most {MOST_CUSTOMER_DAYS} days.</Notice>
        )
      }
    </WithRange>
  );
}

function useCallsAddress(): (day: string) => string {
  const { withChanges } = useAddress();
  return (day) => withChanges({ view: "calls", from: day, through: day });
}

function Days({ customer, range }: { customer: Customer; range: DayRange }): VNode {
  const state = useApiQuery(["days", range], (api) => api.call("customerDays", { params: range }));
  const callsAddress = useCallsAddress();
  const meters = ["aToken", "requests", ...customer.meters];
  const columns: Column<CustomerDay>[] = [
    { title: "Day", cell: ({ day }) => <CallsLink href={callsAddress(day)}>{formatDate(day, "day")}</CallsLink> },
    ...meters.map((meter) =>
      amountColumn<CustomerDay>(capitalised(meterName(meter)), ({ used }) => ownValue(used, meter)),
    ),
  ];
  const days = state.progress?.value.items;
  const recordOf = ({ day, used }: CustomerDay): Cell[] => [
    day,
    ...meters.map((meter) => amountCell(ownValue(used, meter))),
  ];
  const records = days && ((): Cell[][] => [["day", ...meters.map(meterName)], ...days.map(recordOf)]);
  return (
    <Panel title="Usage by day" tools={<CsvButton name="usage.csv" records={records} />}>
      <Loaded state={state} what="the usage">
        {({ items, completeFrom }) => (
          <>
            <Notices
              tone="warning"
              sentences={completeFrom ? [`Days before ${formatDate(completeFrom, "day")} may lack usage.`] : []}
            />
            {items.length > 0 && <DayChart days={items} range={range} />}
            <Table
              label="Usage by day"
              rows={items.toReversed()}
              columns={columns}
              pageSize={10}
              empty="No usage in these days."
            />
          </>
        )}
      </Loaded>
    </Panel>
  );
}

function DayChart({ days, range: { from, until } }: { days: CustomerDay[]; range: DayRange }): VNode {
  const [point, setPoint] = useState<number | undefined>(undefined);
  const callsAddress = useCallsAddress();
  const columns = useMemo(() => columnsOf({ from, until, by: ["day"] }, "UTC", []), [from, until]);
  const amounts = useMemo(() => new Map(days.map(({ day, used }) => [day, new Big(used.aToken ?? 0)])), [days]);
  const draw = useCallback((library: typeof uPlot) => stackedBars(library, [{ amounts }], columns), [amounts, columns]);
  const day = point === undefined ? undefined : columns.names[point];
  const shown = day === undefined ? [...amounts.values()] : [amounts.get(day) ?? 0];
  return (
    <div class="chart">
      <p class="readout" aria-live="polite">
        <strong>
          <Amount value={shown.reduce((sum: Big, each) => sum.plus(each), new Big(0)).toFixed()} />
        </strong>{" "}
        units {day === undefined ? "in all" : columns.describe(day)}
      </p>
      <Plot
        label="Units by day"
        draw={draw}
        onPoint={setPoint}
        addressAt={(index) => callsAddress(columns.names[index] ?? from)}
      />
    </div>
  );
}
