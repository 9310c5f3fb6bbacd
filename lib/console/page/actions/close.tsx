import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { formatDate } from "../../../base/format-date.ts";
import type { ApiClient } from "../../../contract/client.ts";
import { FIGURES, type Statement } from "../../../model/statements/statement.ts";
import { type ClosedLicenses, closeLicenses, type LicenseChoice, licensesToClose } from "../../../present/closing.ts";
import { wholeMonth } from "../../../present/report.ts";
import { describeLeftOpen, describeNotClosed, totalOf } from "../../../present/statements.ts";
import { amount, pluralize } from "../../../present/words.ts";
import { useApiQuery } from "../data/queries.ts";
import { StatementsTable } from "../parts/statements.tsx";
import { LeftOutNotices, Loaded, Warnings } from "../parts/states.tsx";
import { Action, type Outcome } from "./dialog.tsx";

interface CloseProps {
  month: string;
  choice: LicenseChoice;
}

const statementsOf = ({ closed }: ClosedLicenses): Statement[] => closed.flatMap(({ statements }) => statements);

/** Closes only the licenses that the preview has a statement for, and only once the preview is there. */
export function CloseDialog({ month, choice }: CloseProps): VNode {
  const [previewed, setPreviewed] = useState<Statement[]>([]);

  async function apply(api: ApiClient): Promise<Outcome> {
    const licenses = [...new Set(previewed.map(({ license }) => license))];
    const result = await closeLicenses(api, licenses, { ...wholeMonth(month), dryRun: false });
    const issued = statementsOf(result);
    const differs =
      issued.length !== previewed.length || FIGURES.some((name) => totalOf(issued, name) !== totalOf(previewed, name));
    return {
      sentence: `Issued ${pluralize(issued.length, "statement")}, with ${amount(totalOf(issued, "billable"))} aToken billable.`,
      caveats: [
        ...(differs ? ["That is not what the preview had. Check the month's statements."] : []),
        ...result.failed.map(describeNotClosed),
      ],
    };
  }

  return (
    <Action
      title={`Close ${formatDate(month, "month")}`}
      confirm={previewed.length > 0 ? `Issue ${pluralize(previewed.length, "statement")}` : "Issue"}
      isReady={previewed.length > 0}
      apply={apply}
    >
      <p>These statements will be issued. A statement never changes: what comes later corrects it in the next one.</p>
      <Preview month={month} choice={choice} onPreview={setPreviewed} />
    </Action>
  );
}

function Preview({ month, choice, onPreview }: CloseProps & { onPreview(statements: Statement[]): void }): VNode {
  const state = useApiQuery(["close", month, choice], async (api) => {
    const { ids, unreadable } = await licensesToClose(api, choice);
    const result = await closeLicenses(api, ids, { ...wholeMonth(month), dryRun: true });
    return { ...result, statements: statementsOf(result), unreadable };
  });
  const statements = state.progress?.value.statements;
  useLayoutEffect(() => onPreview(statements ?? []), [statements, onPreview]);
  return (
    <div class="preview">
      <Loaded state={state} what="the preview">
        {({ statements, closed, failed, unreadable }) => (
          <>
            <StatementsTable statements={statements} licenses={[]} isPreview empty="No period is left to close." />
            <LeftOutNotices unreadable={unreadable} />
            <Warnings sentences={failed.map(describeNotClosed)} />
            <Warnings sentences={closed.flatMap(describeLeftOpen)} />
          </>
        )}
      </Loaded>
    </div>
  );
}
