import type { VNode } from "preact";
import type { Customer, CustomerBlock } from "../../../contract/customer.ts";
import { matching } from "../data/queries.ts";
import { Search } from "../parts/controls.tsx";
import { type Column, ListPanel } from "../parts/table.tsx";
import { Text, type Tone } from "../parts/values.tsx";
import type { CustomerProps } from "./page.tsx";
import { explainBlock } from "./words.ts";

export function toneOf(block: CustomerBlock): Tone {
  return block.of === "own" && block.action === "throttle" ? "warning" : "bad";
}

const narrowness = (block: CustomerBlock): number => (block.of === "own" ? Object.keys(block.scope).length : 0);

/** Blocks on more calls come first. */
export function severestFirst(blocks: CustomerBlock[]): CustomerBlock[] {
  return blocks.toSorted((a, b) => narrowness(a) - narrowness(b));
}

/** A block that names no key may stop the key that is searched for too, so a search keeps it. */
function search(blocks: CustomerBlock[], text: string | undefined): CustomerBlock[] {
  const keyOf = (block: CustomerBlock): string | undefined => (block.of === "own" ? block.scope.token : undefined);
  const ofKeys = matching(blocks.filter(keyOf), text, (block) => keyOf(block) ?? "");
  const others = severestFirst(blocks.filter((block) => !keyOf(block)));
  return text ? [...ofKeys, ...others] : [...others, ...ofKeys];
}

function blockColumns(customer: Customer): Column<CustomerBlock>[] {
  const column = (title: string, part: "effect" | "cause" | "end"): Column<CustomerBlock> => ({
    title,
    kind: "prose",
    cell: (block) => <Text>{explainBlock(block, customer)[part]}</Text>,
  });
  return [column("Block", "effect"), column("Why", "cause"), column("End", "end")];
}

export function Blocks({ customer, blocks }: CustomerProps): VNode {
  return (
    <ListPanel
      title="Blocks"
      hint="Why calls are refused or slowed now. A block that names no key holds for every key that it covers."
      tools={<Search label="Find a key by its id" />}
      state={blocks}
      columns={blockColumns(customer)}
      select={(rows, query) => search(rows, query.search)}
      empty="Nothing is blocked."
      noMatch="No block holds for that key."
      truncated="There are more blocks than are listed here. To look at one key, use Limits."
    />
  );
}
