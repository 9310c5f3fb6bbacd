import { Temporal } from "temporal-polyfill";
import { monthOf, windowAt } from "../../base/calendar.ts";
import { entryOf } from "../../base/collections.ts";
import type { LicenseView } from "../commit/view.ts";
import { type Grouping, metersCompleteFrom, metersKeptByDay, usedOrUnknown } from "../usage/days.ts";
import { addTo, type Cell } from "../usage/journal.ts";
import { type KeptUse, keptField } from "./kept.ts";

/** What a report can be grouped by only by reading calls, since no total is kept for it. */
export type CallGrouping = "hour" | `field:${string}`;
export type AnyGrouping = Grouping | CallGrouping;

const FIELD = "field:";

export function needsCalls(grouping: AnyGrouping): grouping is CallGrouping {
  return grouping === "hour" || grouping.startsWith(FIELD);
}

export function fieldsOf(by: AnyGrouping[]): string[] {
  return by.flatMap((grouping) => (grouping.startsWith(FIELD) ? grouping.slice(FIELD.length) : []));
}

export interface CallGroup {
  labels: Partial<Record<AnyGrouping, string | null>>;
  used: Record<string, string | null>;
}

/** Sums calls and adjustments into a report's groups. */
export class CallGroups {
  private readonly groups = new Map<string, { values: (string | null)[]; cell: Cell; firstDay: string }>();
  private readonly hours = new Map<number, string>();
  private readonly meters: { name: string; storedName: string; completeFrom: string }[];
  private readonly zone: string;

  constructor(
    view: LicenseView,
    private readonly by: AnyGrouping[],
  ) {
    const starts = metersCompleteFrom(view);
    this.zone = view.license.timezone;
    this.meters = metersKeptByDay(view.license).map((name) => ({
      name,
      storedName: view.tally.storedName(name),
      completeFrom: starts.get(name) ?? "",
    }));
  }

  /** Returns the group if this has begun it. */
  add(use: KeptUse): CallGroup | undefined {
    const values = this.by.map((grouping) => this.labelOf(use, grouping) ?? null);
    const { size } = this.groups;
    // Days are read in order, so the first use of a group has its first day.
    const group = entryOf(this.groups, JSON.stringify(values), () => ({ values, cell: new Map(), firstDay: use.day }));
    addTo(group.cell, use.amounts);
    return this.groups.size > size ? this.show(group) : undefined;
  }

  all(): CallGroup[] {
    return [...this.groups.values()].map((group) => this.show(group));
  }

  private show({ values, cell, firstDay }: { values: (string | null)[]; cell: Cell; firstDay: string }): CallGroup {
    const used = this.meters.map(({ name, storedName, completeFrom }) => [
      name,
      usedOrUnknown(cell.get(storedName) ?? 0n, firstDay, completeFrom),
    ]);
    const labels = this.by.map((grouping, index) => [grouping, values[index]]);
    return { labels: Object.fromEntries(labels), used: Object.fromEntries(used) };
  }

  private labelOf(use: KeptUse, grouping: AnyGrouping): string | undefined {
    const { call } = use;
    if (grouping === "month") return monthOf(use.day);
    if (grouping === "hour") return call && this.hourOf(call.at);
    return needsCalls(grouping) ? keptField(call, grouping.slice(FIELD.length)) : use[grouping];
  }

  private hourOf(at: number): string {
    const { from } = windowAt("hour", this.zone, at);
    return entryOf(this.hours, from, () => hourAt(from, this.zone));
  }
}

/** Names the hour that starts at a time. The name has its offset, since the end of summer time repeats an hour. */
export function hourAt(start: number, zone: string): string {
  return Temporal.Instant.fromEpochMilliseconds(start).toString({ timeZone: zone, smallestUnit: "minute" });
}
