import type { VNode } from "preact";
import { formatDate } from "../../../../base/format-date.ts";
import { messageOf } from "../../../../base/refusal.ts";
import type { LicenseChoice } from "../../../../present/closing.ts";
import { addMonths, thisMonth } from "../../../../present/report.ts";
import { addressOf, PATHS, pairsIn, useAddress } from "../../address.ts";
import { Filter, Select } from "../../parts/controls.tsx";
import { Heading, Notice } from "../../parts/layout.tsx";
import { TabLinks } from "../../parts/tabs.tsx";
import { MonthsStatements } from "./statements.tsx";
import { MonthsUsage } from "./usage.tsx";

const TABS = [
  { view: undefined, title: "Usage", View: MonthsUsage, monthsBack: 0 },
  { view: "statements", title: "Statements", View: MonthsStatements, monthsBack: 1 },
] as const;

const MONTHS_LISTED = 36;
const MONTH = /^20\d\d-(0[1-9]|1[0-2])$/;

export function Reports(): VNode {
  const { query, change } = useAddress();
  const { license, name, labels } = query;
  const { View, ...tab } = TABS.find(({ view }) => view === query.view) ?? TABS[0];
  const month = query.month && MONTH.test(query.month) ? query.month : addMonths(thisMonth(), -tab.monthsBack);
  const recent = Array.from({ length: MONTHS_LISTED }, (_, back) => addMonths(thisMonth(), -back));
  const months = [...new Set([...recent, month])].map((each) => [each, formatDate(each, "month")] as const);

  function content(): VNode {
    try {
      const choice: LicenseChoice = { license, name, labels: labels ? pairsIn("Labels", labels) : undefined };
      return <View month={month} choice={choice} />;
    } catch (error) {
      return <Notice tone="warning">{messageOf(error)}</Notice>;
    }
  }

  return (
    <>
      <Heading title="Reports">A month's usage and statements. Days are on each license's own calendar.</Heading>
      <TabLinks
        tabs={TABS}
        current={tab.view}
        addressOf={(view) => addressOf(PATHS.reports, { view, month: query.month, license, name, labels })}
      />
      <div class="tools">
        <Select label="Month" choices={months} value={month} onChoose={(month) => change({ month, day: undefined })} />
        <Filter name="license" label="License" example="Any id" />
        <Filter name="name" label="Name" />
        <Filter name="labels" label="Labels" example="name=value" />
      </div>
      {content()}
    </>
  );
}
