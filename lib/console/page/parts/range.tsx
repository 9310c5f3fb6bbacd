import type { ComponentChildren, VNode } from "preact";
import type { DayRange } from "../../../base/calendar.ts";
import { addDays, monthOf } from "../../../base/calendar.ts";
import { addMonths, wholeMonth } from "../../../present/report.ts";
import { dayIn, daysQuery, EARLIEST_DAY, LATEST_DAY, useAddress } from "../address.ts";
import { Segments, UncontrolledInput } from "./controls.tsx";
import { Notice } from "./layout.tsx";

export const DEFAULT_DAYS = 30;

interface WithRangeProps {
  today: string;
  children(range: DayRange): ComponentChildren;
}

function presetsOn(today: string): Map<string, DayRange> {
  const lastDays = (days: number): DayRange => ({ from: addDays(today, 1 - days), until: addDays(today, 1) });
  return new Map([
    ["Today", lastDays(1)],
    ["Yesterday", { from: addDays(today, -1), until: today }],
    ["7 days", lastDays(7)],
    ["30 days", lastDays(DEFAULT_DAYS)],
    ["90 days", lastDays(90)],
    ["Last month", wholeMonth(addMonths(monthOf(today), -1))],
  ]);
}

/**
 * Lets the user choose a range of days, which is kept in the address. Neither box limits or moves the other, or a day
 * that is typed into both would depend on which came first.
 */
export function WithRange({ today, children }: WithRangeProps): VNode {
  const { query, change } = useAddress();
  const through = dayIn(query.through) ?? today;
  const from = dayIn(query.from) ?? addDays(through, 1 - DEFAULT_DAYS);
  const until = addDays(through, 1);
  const presets = presetsOn(today);
  const [current] = [...presets].find(([, range]) => range.from === from && range.until === until) ?? [];
  const choose = (name: string): void => {
    const range = presets.get(name);
    if (range) change(daysQuery(range));
  };
  const box = (label: string, name: string, value: string): VNode => (
    <UncontrolledInput
      type="date"
      aria-label={label}
      min={EARLIEST_DAY}
      max={LATEST_DAY}
      required
      value={value}
      onValue={(typed) => change({ from, through, hour: undefined, [name]: typed })}
    />
  );
  return (
    <>
      <div class="tools">
        <Segments
          label="Range"
          choices={[...presets.keys()].map((name) => [name, name])}
          value={current}
          onChoose={choose}
        />
        <span class="days">
          {box("First day", "from", from)}
          <span class="faint">to</span>
          {box("Last day", "through", through)}
        </span>
      </div>
      {from <= through ? children({ from, until }) : <Notice tone="plain">The first day is after the last.</Notice>}
    </>
  );
}
