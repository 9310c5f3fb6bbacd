import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import { compareUtf8 } from "../../../base/collections.ts";
import { formatDate } from "../../../base/format-date.ts";
import type { ApiClient } from "../../../contract/client.ts";
import type { StatementList, StatementQuery } from "../../../contract/routes/statements.ts";
import { FIGURES, type Figures, type Statement } from "../../../model/statements/statement.ts";
import { statementRecords, totalOf } from "../../../present/statements.ts";
import { pluralize } from "../../../present/words.ts";
import { accumulatePages, type List, useApiQuery } from "../data/queries.ts";
import { CsvButton } from "./csv.tsx";
import { Panel } from "./layout.tsx";
import { LeftOutNotices, Loaded } from "./states.tsx";
import { type Column, Table } from "./table.tsx";
import { Amount, LicenseLink, Text } from "./values.tsx";

type Licenses = StatementList["licenses"];

/** A statement's own row, or that of one of its corrections. */
interface Row {
  statement: Statement;
  correction?: Statement["corrections"][number];
}

const FIGURE_TITLES: Figures<string> = {
  used: "Used",
  fromGrants: "From grants",
  overage: "Overage",
  billable: "Billable",
};

function PeriodCell({ statement: { period, date }, correction }: Row): VNode {
  if (correction) {
    return (
      <span class="faint">
        Corrects <Text>{correction.period}</Text>
      </span>
    );
  }
  return (
    <>
      <Text>{period ?? "Corrections alone"}</Text>
      <small>Dated {formatDate(date, "day")}</small>
    </>
  );
}

function figureColumn(name: keyof Figures): Column<Row> {
  return {
    title: FIGURE_TITLES[name],
    kind: "number",
    cell: ({ statement, correction }) =>
      correction ? (
        <Amount value={correction[name]} isSigned />
      ) : (
        statement.period !== null && <Amount value={statement[name]} />
      ),
  };
}

const ISSUED: Column<Row> = {
  title: "Statement",
  cell: ({ statement: { number, issuedAt, timezone, by }, correction }) =>
    !correction && (
      <>
        No. {number}
        <small>
          Issued {formatDate(issuedAt, "day", timezone)} by <Text>{by}</Text>
        </small>
      </>
    ),
};

const ALLOWANCE: Column<Row> = {
  title: "Allowance",
  kind: "number",
  cell: ({ statement: { period, allowance }, correction }) =>
    !correction && period !== null && (allowance === null ? "No cap" : <Amount value={allowance} />),
};

interface StatementsTableProps {
  statements: Statement[];
  /** If given, each statement names its license. */
  licenses?: Licenses | undefined;
  /** These are not issued yet, and are shown in a dialog. */
  isPreview?: boolean;
  empty: string;
}

/** Has a row for each statement and each correction, so that the sum of Billable is what to bill. */
export function StatementsTable({ statements, licenses, isPreview = false, empty }: StatementsTableProps): VNode {
  const rows = useMemo(
    () =>
      statements.flatMap((statement): Row[] => [
        { statement },
        ...statement.corrections.map((correction) => ({ statement, correction })),
      ]),
    [statements],
  );
  const names = new Map(licenses?.map(({ license, name }) => [license, name]));
  const ofLicense: Column<Row> = {
    title: "License",
    cell: ({ statement: { license }, correction }) =>
      !correction &&
      (isPreview ? <Text>{license}</Text> : <LicenseLink id={license} name={names.get(license)} view="statements" />),
  };
  const columns: Column<Row>[] = [
    ...(licenses ? [ofLicense] : []),
    { title: "Period", kind: "prose", cell: (row) => <PeriodCell {...row} /> },
    ...(isPreview ? [] : [ISSUED, ALLOWANCE]),
  ];
  const footer = [
    `Total of ${pluralize(statements.length, "statement")}`,
    ...columns.slice(1).map(() => null),
    ...FIGURES.map((name) => <Amount key={name} value={totalOf(statements, name)} />),
  ];
  return (
    <Table
      label={isPreview ? "Preview" : "Statements"}
      rows={rows}
      columns={[...columns, ...FIGURES.map(figureColumn)]}
      footer={footer}
      empty={empty}
      {...(isPreview && { pageName: "previewPage", pageSize: 8 })}
    />
  );
}

/** Yields the statements read so far, the latest first. */
async function* readStatements(
  api: ApiClient,
  params: StatementQuery,
): AsyncGenerator<List<Statement> & { licenses: Licenses }> {
  const licenses: Licenses = [];
  for await (const list of accumulatePages(api.pages("listStatements", { params }))) {
    licenses.push(...list.lastPage.licenses);
    const rows = list.rows.toSorted((a, b) => compareUtf8(a.license, b.license) || b.number - a.number);
    yield { ...list, rows, licenses };
  }
}

interface StatementsPanelProps {
  query: StatementQuery;
  fileName: string;
  hint: ComponentChildren;
  empty: string;
  namesLicenses?: boolean;
  /** Buttons beside that for the CSV. */
  children?: ComponentChildren;
}

export function StatementsPanel({
  query,
  fileName,
  hint,
  empty,
  namesLicenses,
  children,
}: StatementsPanelProps): VNode {
  const state = useApiQuery(["statements", query], (api) => readStatements(api, query));
  const whole = state.progress?.isComplete ? state.progress.value : undefined;
  const tools = (
    <>
      <CsvButton name={fileName} records={whole && (() => statementRecords(whole.rows, whole.licenses))} />
      {children}
    </>
  );
  return (
    <Panel title="Statements" hint={hint} tools={tools}>
      <Loaded state={state} what="the statements">
        {({ rows, licenses, unreadable }) => (
          <>
            <LeftOutNotices unreadable={unreadable} />
            <StatementsTable statements={rows} licenses={namesLicenses ? licenses : undefined} empty={empty} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
