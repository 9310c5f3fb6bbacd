import type { Notice } from "../model/usage/notices.ts";
import { counted } from "../present/words.ts";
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
