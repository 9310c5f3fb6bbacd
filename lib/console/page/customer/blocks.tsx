import type { VNode } from "preact";
import type { Customer, CustomerBlock } from "../../../contract/customer.ts";
import { Search, useFinishedSearch } from "../parts/controls.tsx";
import { type Column, ListPanel } from "../parts/table.tsx";
import { Text, type Tone } from "../parts/values.tsx";
import { useBlocks } from "./lists.ts";
import type { CustomerProps } from "./page.tsx";
import { explainBlock } from "./words.ts";

export const TOO_MANY_BLOCKS = "Not every key was looked at. To check one, give its whole id under Blocks.";

export const REVOKED_KEYS = "Keys that your provider has revoked are not shown.";

export function toneOf(block: CustomerBlock): Tone {
  return block.of === "own" && block.action === "throttle" ? "warning" : "bad";
}

function blockColumns(customer: Customer): Column<CustomerBlock>[] {
  const column = (title: string, part: "effect" | "cause" | "end"): Column<CustomerBlock> => ({
    title,
    kind: "prose",
    cell: (block) => <Text>{explainBlock(block, customer)[part]}</Text>,
  });
  return [column("Block", "effect"), column("Why", "cause"), column("End", "end")];
}

export function Blocks({ customer }: CustomerProps): VNode {
  const token = useFinishedSearch();
  const state = useBlocks(token);
  return (
    <ListPanel
      title="Blocks"
      hint={`Why calls are refused or slowed now. A block that names no key holds for every key that it covers. ${REVOKED_KEYS}`}
      tools={<Search label="Key id" />}
      state={state}
      columns={blockColumns(customer)}
      empty={token ? "No block was found for that key. Its id must be given whole." : "No block was found."}
      truncated={token ? "There are too many blocks to look at them all." : TOO_MANY_BLOCKS}
    />
  );
}
