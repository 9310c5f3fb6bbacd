import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import type { DayRange } from "../../../../base/calendar.ts";
import { formatDate } from "../../../../base/format-date.ts";
import { HOUR_MS, iso } from "../../../../base/time.ts";
import type { CallQuery } from "../../../../contract/calls.ts";
import type { ApiClient } from "../../../../contract/client.ts";
import type { LicenseOutlook } from "../../../../contract/reports.ts";
import type { CallView } from "../../../../model/calls/kept.ts";
import { callColumns } from "../../../../present/calls.ts";
import type { Cell } from "../../../../present/csv.ts";
import { describeKeptCalls } from "../../../../present/report.ts";
import { amount } from "../../../../present/words.ts";
import { useAddress } from "../../address.ts";
import { accumulatePages, type List, useApiQuery } from "../../data/queries.ts";
import { callColumn, textColumn } from "../../parts/columns.tsx";
import { Filter, Search, useFinishedSearch } from "../../parts/controls.tsx";
import { CsvButton } from "../../parts/csv.tsx";
import { WithRange } from "../../parts/range.tsx";
import { type Column, ListPanel } from "../../parts/table.tsx";
import { Amount, Text, Time, Zone } from "../../parts/values.tsx";
import type { LicenseProps } from "./outlook.ts";

const MOST_CALLS = 1000;

function Details({ call: { meters, fields, corrected } }: { call: CallView }): VNode {
  const pairs = [
    ...Object.entries(fields).map((pair) => pair.join("=")),
    ...Object.entries(meters).map(([meter, used]) => `${amount(used)} ${meter}`),
  ];
  return (
    <>
      <small>
        <Text>{pairs.join(" · ")}</Text>
      </small>
      {corrected && (
        <div class="caution">
          Corrected from <Amount value={corrected.was} /> by <Text>{corrected.by}</Text>, <Time at={corrected.at} />:{" "}
          <Text>{corrected.note}</Text>
        </div>
      )}
    </>
  );
}

// No column sorts. A list that is cut short would seem to have the largest call on top.
const COLUMNS: Column<CallView>[] = [
  callColumn(),
  { ...textColumn<CallView>("Token", ({ tokenId }) => tokenId), kind: "prose" },
  textColumn("Consumer", ({ consumer }) => consumer),
  textColumn("Model", ({ nexus }) => nexus),
  { title: "aToken", kind: "number", cell: ({ aToken }) => <Amount value={aToken} /> },
  { title: "Details", kind: "prose", cell: (call) => <Details call={call} /> },
];

export function Calls({ outlook }: LicenseProps): VNode {
  const uuid = useFinishedSearch();
  return (
    <>
      <div class="tools">
        <Search label="Find a call by its uuid" />
      </div>
      {uuid ? (
        <CallList outlook={outlook} params={{ id: outlook.license, uuid }} hint="From any day." />
      ) : (
        <WithRange today={outlook.today}>{(range) => <CallsIn outlook={outlook} range={range} />}</WithRange>
      )}
    </>
  );
}

function CallsIn({ outlook, range }: LicenseProps & { range: DayRange }): VNode {
  const { query, withChanges } = useAddress();
  const zone = useContext(Zone);
  const { consumer, token, nexus } = query;
  const fields = outlook.keep.flatMap((name) => (query[`field:${name}`] ? [[name, query[`field:${name}`]]] : []));
  const start = Date.parse(query.hour ?? "");
  const hour = Number.isNaN(start) ? undefined : { from: iso(start), until: iso(start + HOUR_MS) };
  const params = {
    id: outlook.license,
    ...(hour ?? range),
    consumer,
    token,
    nexus,
    fields: Object.fromEntries(fields),
  };
  const hint = hour ? (
    <>
      Only the hour from {formatDate(start, "moment", zone)}.{" "}
      <a href={withChanges({ hour: undefined })}>Show the whole day</a>
    </>
  ) : (
    "Day by day, in the order in which they were counted. Adjustments are in History."
  );
  return (
    <>
      <div class="tools">
        <Filter name="consumer" label="Consumer" />
        <Filter name="token" label="Token" />
        <Filter name="nexus" label="Model" />
        {outlook.keep.map((name) => (
          <Filter key={name} name={`field:${name}`} label={name} />
        ))}
      </div>
      <CallList outlook={outlook} params={params} hint={hint} />
    </>
  );
}

async function* readCalls(api: ApiClient, params: CallQuery): AsyncGenerator<List<CallView>> {
  for await (const list of accumulatePages(api.pages("listCalls", { params }), MOST_CALLS)) {
    const day = list.lastPage.completeFrom;
    yield { ...list, warning: day && `${describeKeptCalls(params.id, day)} Earlier ones are missing here.` };
  }
}

/** The file has every call, however few the page lists. */
async function* recordsOf(api: ApiClient, outlook: LicenseOutlook, params: CallQuery): AsyncGenerator<Cell[]> {
  const { header, cellsOf } = callColumns(outlook);
  yield header;
  for await (const { items } of api.pages("listCalls", { params })) yield* items.map(cellsOf);
}

function CallList({ outlook, params, hint }: LicenseProps & { params: CallQuery; hint: VNode | string }): VNode {
  const state = useApiQuery(["calls", params], (api) => readCalls(api, params));
  return (
    <ListPanel
      title="Calls"
      hint={hint}
      tools={<CsvButton name="calls.csv" records={(api) => recordsOf(api, outlook, params)} />}
      state={state}
      columns={COLUMNS}
      empty={params.uuid ? "This license has no call with that uuid. It must be given whole." : "No call matches."}
      truncated="These are only the first calls. Narrow the list, or download the CSV, which has them all."
    />
  );
}
