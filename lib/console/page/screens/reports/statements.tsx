import type { VNode } from "preact";
import { formatDate } from "../../../../base/format-date.ts";
import type { LicenseChoice } from "../../../../present/closing.ts";
import { wholeMonth } from "../../../../present/report.ts";
import { CloseDialog } from "../../actions/close.tsx";
import { DialogButton } from "../../actions/dialog.tsx";
import { StatementsPanel } from "../../parts/statements.tsx";

export function MonthsStatements({ month, choice }: { month: string; choice: LicenseChoice }): VNode {
  return (
    <StatementsPanel
      query={{ ...choice, ...wholeMonth(month) }}
      fileName={`statements-${month}.csv`}
      hint={`Of the periods whose last day is in ${formatDate(month, "month")}.`}
      empty="This month has no statements. Closing it issues them."
      namesLicenses
    >
      <DialogButton dialog={<CloseDialog month={month} choice={choice} />} isPrimary>
        Close the month…
      </DialogButton>
    </StatementsPanel>
  );
}
