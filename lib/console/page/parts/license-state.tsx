import type { VNode } from "preact";
import { formatDate } from "../../../base/format-date.ts";
import type { OverviewRow } from "../../../contract/reports.ts";
import { daysLeft, runsOutWithin } from "../../../present/overview.ts";
import { pluralize } from "../../../present/words.ts";
import { Badge, BlockBadge, fullness, Nothing } from "./values.tsx";

// Describes and ranks a license's state, given its row in the overview.

export const SOON_DAYS = 7;

export function isBlockedOrThrottled({ block }: OverviewRow): boolean {
  return block !== null && block.action !== "monitor";
}

export function runsOutSoon(row: OverviewRow): boolean {
  return runsOutWithin(row, SOON_DAYS);
}

/** The reasons why a license needs attention, the most urgent first. The first that applies gives its rank. */
const CONCERNS: ((row: OverviewRow) => boolean)[] = [
  ({ block }) => block?.action === "block",
  isBlockedOrThrottled,
  ({ block }) => block !== null,
  (row) => row.runsOutOn !== null || runsOutSoon(row),
  ({ blocks }) => blocks.count > 0,
  () => true,
];

/** The share of its quota that a license has used. It is -1 if there is no cap, so that such licenses sort last. */
export function shareUsed({ quota: { used, limit } }: OverviewRow): number {
  return limit === null ? -1 : fullness(used, limit);
}

export function mostUrgentFirst(rows: OverviewRow[]): OverviewRow[] {
  return rows
    .map((row) => ({
      row,
      concern: CONCERNS.findIndex((applies) => applies(row)),
      days: daysLeft(row),
      share: shareUsed(row),
    }))
    .sort((a, b) => a.concern - b.concern || a.days - b.days || b.share - a.share)
    .map(({ row }) => row);
}

export function StateBadge({ row }: { row: OverviewRow }): VNode {
  if (row.block) return <BlockBadge block={row.block} />;
  if (row.left === "0")
    return <Badge tone="warning">{row.quota.balance?.overage === "0" ? "Nothing left" : "In overage"}</Badge>;
  if (runsOutSoon(row)) return <Badge tone="warning">Running out</Badge>;
  return <Badge tone="good">Active</Badge>;
}

export function runsOutOn({ quota, left, runsOutOn, endsOn }: OverviewRow): VNode | string {
  const day = runsOutOn ?? endsOn;
  if (day === null) return <Nothing />;
  if (left !== "0") return formatDate(day, "day");
  return quota.limit === "0" ? "No funds" : "Spent";
}

/** When a license runs out, such as "in 3 days". Returns undefined if it already has, or is not expected to. */
export function runsOutIn(row: OverviewRow): string | undefined {
  if (row.runsOutOn === null || row.left === "0") return undefined;
  return daysLeft(row) === 0 ? "today" : `in ${pluralize(daysLeft(row), "day")}`;
}
