import type { VNode } from "preact";
import { addDays, monthOf } from "../../../../base/day.ts";
import { reportParams } from "../../../../contract/reports.ts";
import { addMonths, type DayRange, wholeMonth } from "../../../../present/months.ts";
import { useAddress } from "../../address.ts";
import { LazyInput, Segments } from "../../parts/controls.tsx";
import { USUAL_DAYS } from "./outlook.ts";

const [EARLIEST, LATEST] = ["2000-01-01", "2099-12-31"];

function dayIn(text: string | undefined): string | undefined {
  const day = reportParams.shape.from.safeParse(text).data;
  return day !== undefined && day >= EARLIEST && day <= LATEST ? day : undefined;
}

/** The days that the address names with `from` and `through`; by default the last 30. */
export function useRange(today: string): DayRange {
  const { query } = useAddress();
  const through = dayIn(query.through) ?? today;
  const from = dayIn(query.from) ?? addDays(through, 1 - USUAL_DAYS);
  const [first, last] = from <= through ? [from, through] : [through, from];
  return { from: first, until: addDays(last, 1) };
}

export function RangePicker({ today }: { today: string }): VNode {
  const { change } = useAddress();
  const { from, until } = useRange(today);
  const through = addDays(until, -1);
  const lastDays = (days: number): DayRange => ({ from: addDays(today, 1 - days), until: addDays(today, 1) });
  const presets = new Map([
    ["7 days", lastDays(7)],
    ["30 days", lastDays(USUAL_DAYS)],
    ["90 days", lastDays(90)],
    ["Last month", wholeMonth(addMonths(monthOf(today), -1))],
  ]);
  const [current] = [...presets].find(([, range]) => range.from === from && range.until === until) ?? [];
  const choose = (name: string): void => {
    const range = presets.get(name);
    if (range) change({ from: range.from, through: addDays(range.until, -1) });
  };
  const day = (label: string, name: string, value: string): VNode => (
    <LazyInput
      type="date"
      aria-label={label}
      min={name === "from" ? EARLIEST : from}
      max={name === "from" ? through : LATEST}
      required
      value={value}
      onValue={(chosen) => change({ from, through, [name]: chosen })}
    />
  );
  return (
    <>
      <Segments
        label="Range"
        choices={[...presets.keys()].map((name) => [name, name])}
        value={current}
        onChoose={choose}
      />
      <span class="days">
        {day("First day", "from", from)}
        <span class="faint">to</span>
        {day("Last day", "through", through)}
      </span>
    </>
  );
}
