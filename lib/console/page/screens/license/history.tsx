import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import type { HistoryView } from "../../../../model/commit/history.ts";
import { blockDetail, historyLines, pluralize } from "../../../../present/words.ts";
import { accumulatePages, useApiQuery } from "../../data/queries.ts";
import { timeColumn } from "../../parts/columns.tsx";
import { type Column, ListPanel } from "../../parts/table.tsx";
import { Badge, Text, type Tone, Zone } from "../../parts/values.tsx";
import type { LicenseProps } from "./outlook.ts";

const MOST_ENTRIES = 1000;
/** An entry shows only this many lines, because one edit of a catalog can change thousands of rules. */
const MOST_LINES = 8;

const KINDS: Record<HistoryView["type"], [string, Tone]> = {
  "block-raised": ["Block", "bad"],
  "block-changed": ["Block", "bad"],
  "block-lifted": ["Lift", "good"],
  warning: ["Warning", "warning"],
  grant: ["Grant", "good"],
  "grant-revoked": ["Revocation", "plain"],
  adjustment: ["Adjustment", "plain"],
  statement: ["Statement", "plain"],
  correction: ["Correction", "plain"],
  link: ["Link", "plain"],
  "link-revoked": ["Revocation", "plain"],
  catalog: ["Catalog", "plain"],
  erasure: ["Erasure", "plain"],
};

const HISTORY_COLUMNS: Column<HistoryView>[] = [
  timeColumn("When", ({ at }) => at),
  { title: "Kind", cell: (entry) => <Kind entry={entry} /> },
  { title: "What", kind: "prose", cell: (entry) => <Description entry={entry} /> },
  {
    title: "By",
    kind: "prose",
    cell: ({ by, why }) => (
      <>
        <Text>{by}</Text>{" "}
        <span class="faint">
          · <Text>{why}</Text>
        </span>
      </>
    ),
  },
];

function Kind({ entry }: { entry: HistoryView }): VNode {
  const isUnblock = "outranked" in entry && entry.outranked === "removed";
  const [word, tone] = KINDS[isUnblock ? "block-lifted" : entry.type];
  return <Badge tone={tone}>{word}</Badge>;
}

function Description({ entry }: { entry: HistoryView }): VNode {
  const lines = historyLines(entry, useContext(Zone));
  return (
    <>
      {lines.slice(0, MOST_LINES).map((line) => (
        <div key={line}>
          <Text>{line}</Text>
        </div>
      ))}
      {lines.length > MOST_LINES && (
        <small>and {pluralize(lines.length - MOST_LINES, "more line")}, which quota history prints</small>
      )}
      {"block" in entry && (
        <small>
          <Text>{blockDetail(entry.block)}</Text>
        </small>
      )}
    </>
  );
}

export function History({ outlook: { license } }: LicenseProps): VNode {
  const state = useApiQuery(["history", license], (api) =>
    accumulatePages(api.pages("history", { params: { id: license } }), MOST_ENTRIES),
  );
  return (
    <ListPanel
      title="History"
      hint="The newest first."
      state={state}
      columns={HISTORY_COLUMNS}
      empty="Nothing has happened yet."
      truncated="There are older entries, which quota history --limit prints."
    />
  );
}
