import type { VNode } from "preact";
import type { DayRange } from "../../../base/calendar.ts";
import { ownValue } from "../../../base/collections.ts";
import { formatDate } from "../../../base/format-date.ts";
import type { ApiClient } from "../../../contract/client.ts";
import type { Customer, CustomerCall } from "../../../contract/customer.ts";
import { amountCell, type Cell } from "../../../present/csv.ts";
import { capitalised } from "../../../present/words.ts";
import { accumulatePages, type List, useApiQuery } from "../data/queries.ts";
import { callColumn, textColumn } from "../parts/columns.tsx";
import { Search, useFinishedSearch } from "../parts/controls.tsx";
import { CsvButton } from "../parts/csv.tsx";
import { WithRange } from "../parts/range.tsx";
import { type Column, ListPanel } from "../parts/table.tsx";
import { Amount } from "../parts/values.tsx";
import { MOST_PAGES } from "./lists.ts";
import type { CustomerProps } from "./page.tsx";

const MOST_CALLS = 1000;

type CallQuery = DayRange & { token: string | undefined };

export function Calls({ customer }: CustomerProps): VNode {
  const token = useFinishedSearch();
  return (
    <WithRange today={customer.today}>
      {(range) => <CallList customer={customer} params={{ ...range, token }} />}
    </WithRange>
  );
}

async function* readCalls(api: ApiClient, params: CallQuery): AsyncGenerator<List<CustomerCall>> {
  for await (const list of accumulatePages(api.pages("customerCalls", { params }), MOST_CALLS, MOST_PAGES)) {
    const day = list.lastPage.completeFrom;
    yield { ...list, warning: day && `Calls before ${formatDate(day, "day")} are not all kept.` };
  }
}

/** The file has every call, however few the page lists. */
async function* recordsOf(api: ApiClient, { meters }: Customer, params: CallQuery): AsyncGenerator<Cell[]> {
  yield ["call", "time", "account", "key", "model", "units", ...meters];
  for await (const { items } of api.pages("customerCalls", { params })) {
    for (const call of items) {
      const amounts = [call.aToken, ...meters.map((meter) => ownValue(call.meters, meter))];
      yield [call.uuid, call.timestamp, call.consumer, call.tokenId, call.nexus, ...amounts.map(amountCell)];
    }
  }
}

// No column sorts. A list that is cut short would seem to have the largest call on top.
function callColumns({ meters, isWholeLicense }: Customer): Column<CustomerCall>[] {
  const number = (title: string, amountOf: (call: CustomerCall) => string | undefined): Column<CustomerCall> => ({
    title,
    kind: "number",
    cell: (call) => <Amount value={amountOf(call)} />,
  });
  return [
    callColumn(),
    { ...textColumn<CustomerCall>("Key", ({ tokenId }) => tokenId), kind: "prose" },
    ...(isWholeLicense ? [textColumn<CustomerCall>("Account", ({ consumer }) => consumer)] : []),
    textColumn("Model", ({ nexus }) => nexus),
    number("Units", ({ aToken }) => aToken),
    ...meters.map((meter) => number(capitalised(meter), (call) => ownValue(call.meters, meter))),
  ];
}

function CallList({ customer, params }: { customer: Customer; params: CallQuery }): VNode {
  const state = useApiQuery(["calls", params], (api) => readCalls(api, params));
  const tools = (
    <>
      <Search label="Key id" />
      <CsvButton name="calls.csv" records={(api) => recordsOf(api, customer, params)} />
    </>
  );
  return (
    <ListPanel
      title="Calls"
      hint="The earliest day comes first. Refunds and other changes by your provider show only in the daily usage."
      tools={tools}
      state={state}
      columns={callColumns(customer)}
      empty="No call matches."
      truncated="Later calls were not looked at. Choose fewer days, or download the CSV, which has them all."
    />
  );
}
