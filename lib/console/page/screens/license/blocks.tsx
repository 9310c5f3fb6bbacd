import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Block } from "../../../../model/blocks/block.ts";
import { describeScope, narrowness } from "../../../../model/usage/scope.ts";
import { blockDetail } from "../../../../present/words.ts";
import { UnblockButton } from "../../actions/block.tsx";
import { useAddress } from "../../address.ts";
import { growingList, matching } from "../../data/lists.ts";
import { useReading } from "../../data/reading.ts";
import { timeColumn } from "../../parts/columns.tsx";
import { Search } from "../../parts/controls.tsx";
import { Panel } from "../../parts/layout.tsx";
import { LeftOutNotices, Loaded } from "../../parts/states.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import { BlockBadge, Text } from "../../parts/values.tsx";
import type { LicenseProps } from "./outlook.ts";

const COLUMNS: Column<Block>[] = [
  { title: "Scope", cell: ({ scope }) => <Text>{describeScope(scope)}</Text> },
  { title: "Block", cell: (block) => <BlockBadge block={block} /> },
  { title: "Why", kind: "prose", cell: (block) => <Text>{blockDetail(block)}</Text> },
  timeColumn("Since", ({ since }) => since),
  timeColumn("Until", ({ until }) => until),
  { title: "Actions", kind: "buttons", cell: (block) => block.reason === "Manual" && <UnblockButton block={block} /> },
];

export function Blocks({ outlook: { license } }: LicenseProps): VNode {
  const { search } = useAddress().query;
  const reading = useReading(["blocks", license], (api) =>
    growingList(api.pages("listBlocks", { params: { license } })),
  );
  const all = reading.progress?.value.rows;
  const rows = useMemo(() => {
    const found = matching(all ?? [], search, ({ scope, reason }) => `${describeScope(scope)}\n${reason}`);
    return found.toSorted((a, b) => narrowness(a.scope) - narrowness(b.scope));
  }, [all, search]);
  return (
    <Panel
      title="Blocks"
      hint="The widest first. Those not made by hand follow the catalog and the usage."
      tools={<Search label="Search scopes and reasons" />}
    >
      <Loaded reading={reading} what="the blocks">
        {(list) => (
          <>
            <LeftOutNotices unreadable={list.unreadable} />
            <Table
              label="Blocks"
              rows={rows}
              columns={COLUMNS}
              empty={list.rows.length === 0 ? "Nothing is blocked." : "No block matches."}
            />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
