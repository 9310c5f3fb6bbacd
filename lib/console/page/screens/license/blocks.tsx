import type { VNode } from "preact";
import type { StandingBlock } from "../../../../contract/blocks.ts";
import { describeScope, narrowness, scopeKey } from "../../../../model/usage/scope.ts";
import { blockDetail } from "../../../../present/words.ts";
import { UnblockButton } from "../../actions/block.tsx";
import type { Query } from "../../address.ts";
import { accumulatePages, matching, useApiQuery } from "../../data/queries.ts";
import { actionsColumn, scopeColumn, timeColumn } from "../../parts/columns.tsx";
import { Search } from "../../parts/controls.tsx";
import { type Column, ListPanel } from "../../parts/table.tsx";
import { BlockBadge, NoEnd, OutrankedManual, Text, Time } from "../../parts/values.tsx";

type Row = Omit<StandingBlock, "version">;

export const BLOCK_COLUMNS: Column<Row>[] = [
  scopeColumn(),
  { title: "Block", cell: (block) => <BlockBadge block={block} /> },
  {
    title: "Why",
    kind: "prose",
    cell: (block) => (
      <>
        <Text>{blockDetail(block)}</Text>
        <OutrankedManual manual={block.outrankedManual} />
      </>
    ),
  },
  timeColumn("Since", ({ since }) => since),
  { title: "Until", cell: (block) => (block.until ? <Time at={block.until} /> : <NoEnd block={block} />) },
  actionsColumn((block) => <UnblockButton block={block} outranked={block.outrankedManual} />),
];

export const keyOfBlock = ({ scope }: Row): string => scopeKey(scope);

function matchingBlocks(blocks: Row[], { search }: Query): Row[] {
  const found = matching(blocks, search, ({ scope, reason }) => `${describeScope(scope)}\n${reason}`);
  return found.toSorted((a, b) => narrowness(a.scope) - narrowness(b.scope));
}

export function Blocks({ outlook: { license } }: { outlook: { license: string } }): VNode {
  const state = useApiQuery(["blocks", license], (api) =>
    accumulatePages(api.pages("listBlocksWithNotes", { params: { license } })),
  );
  return (
    <ListPanel<Row>
      title="Blocks"
      hint="The widest first. Those not made by hand follow the catalog and the usage."
      tools={<Search label="Search scopes and reasons" />}
      state={state}
      columns={BLOCK_COLUMNS}
      keyOf={keyOfBlock}
      select={matchingBlocks}
      empty="Nothing is blocked."
      noMatch="No block matches."
    />
  );
}
