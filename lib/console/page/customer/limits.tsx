import type { VNode } from "preact";
import type { Customer, CustomerLimit } from "../../../contract/customer.ts";
import { timeColumn } from "../parts/columns.tsx";
import { Search, useFinishedSearch } from "../parts/controls.tsx";
import { type Column, ListPanel } from "../parts/table.tsx";
import { Amount, Badge, Gauge, Text } from "../parts/values.tsx";
import { fullestFirst, useLimits } from "./lists.ts";
import type { CustomerProps } from "./page.tsx";
import { describeCalls, describeLimit } from "./words.ts";

function limitColumns(customer: Customer): Column<CustomerLimit>[] {
  return [
    { title: "Applies to", kind: "prose", cell: ({ scope }) => <Text>{describeCalls(scope, customer)}</Text> },
    {
      title: "Limit",
      kind: "prose",
      cell: (limit) => (
        <>
          <Amount value={limit.limit} /> <Text>{describeLimit(limit)}</Text>
          {limit.throttles && <small>Past it, calls are slowed</small>}
        </>
      ),
    },
    { title: "Used", kind: "number", cell: ({ used }) => <Amount value={used} /> },
    {
      title: "Use",
      kind: "gauge",
      cell: ({ used, limit, reached }) =>
        used ? <Gauge used={used} limit={limit} /> : reached && <Badge tone="bad">Reached</Badge>,
    },
    timeColumn("Resets", ({ resetsAt = null }) => resetsAt),
  ];
}

export function Limits({ customer }: CustomerProps): VNode {
  const token = useFinishedSearch();
  const state = useLimits(token);
  return (
    <ListPanel
      title="Limits"
      hint={
        customer.isWholeLicense
          ? "Each is listed once it has usage. The fullest come first."
          : "To see the limits of one key, give its id."
      }
      tools={<Search label="Key id" />}
      state={state}
      columns={limitColumns(customer)}
      select={fullestFirst}
      empty={token ? "That key has no limit of its own, or has made no call." : "There are no limits to show."}
      truncated="There are too many keys to look at them all. Give a key's whole id to see its limits."
    />
  );
}
