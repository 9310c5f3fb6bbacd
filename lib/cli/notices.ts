import type { Simulation } from "../local/simulate.ts";
import type { Notice } from "../model/usage/notices.ts";
import { counted, moment } from "../present/words.ts";
import { print } from "./output.ts";

const MOST_NOTICES = 20;

function describeNotice({ license, kind, subject, events, outOf }: Notice): string {
  const share = `${events.toLocaleString("en-US")} of ${counted(outOf, "event")}`;
  switch (kind) {
    case "missing-field":
      return `${license}: a meter or a \`per\` names the field ${subject}, which is missing or unusable in ${share}. A meter counts nothing for those, and a \`per\` puts them under one key.`;
    case "no-amount":
      return `${license}: aToken is null in ${share}, which count as 0.`;
    case "too-late":
      return `${license}: ${share} came too late to raise a block per ${subject}, as their window had closed.`;
  }
}

export function printNotices(notices: Notice[]): void {
  for (const notice of notices.slice(0, MOST_NOTICES)) print(describeNotice(notice), "yellow");
  if (notices.length > MOST_NOTICES) print(`And ${notices.length - MOST_NOTICES} more; --json has them all.`, "yellow");
}

/** Why a simulation's clock may not have run as the traffic did. */
export function printOrder({ order, notices, parked, counted: events }: Simulation): void {
  const { untimed, behind, ahead, leap } = order;
  if (leap) {
    print(
      `The clock leaps from ${moment(leap.from)} in line ${leap.fromLine} to ${moment(leap.at)} in line ${leap.line}. Is one of those times wrong?`,
      "yellow",
    );
  }
  const didHarm = notices.some(({ kind }) => kind === "too-late") || parked.some(({ reason }) => reason === "too-old");
  if (ahead && (didHarm || behind > events / 2)) {
    print(
      `The log is out of order: ${counted(behind, "row")} came after the clock had passed them, too late to raise a block at their own time. ${counted(ahead.rowsBehind, "row")} followed line ${ahead.line}, which is stamped ${moment(ahead.at)}. Sort the log oldest first, or mend that line.`,
      "yellow",
    );
  }
  if (untimed > 0) {
    print(
      `${counted(untimed, "row")} had no usable time, and took the clock's. If it is in another field, set EVENT_TIME_FIELD.`,
      "yellow",
    );
  }
}
