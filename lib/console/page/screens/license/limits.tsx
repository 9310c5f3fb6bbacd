import type { VNode } from "preact";
import type { ApiClient, ApiRequest } from "../../../../contract/client.ts";
import type { LimitUse, ScopeChoice, Usage } from "../../../../contract/usage.ts";
import { NO_QUOTA } from "../../../../model/catalog/schema.ts";
import { type Scope, scopeKey } from "../../../../model/usage/scope.ts";
import { limitFigures, onlyCounts } from "../../../../present/words.ts";
import { BlockButton } from "../../actions/block.tsx";
import { type List, useApiQuery } from "../../data/queries.ts";
import { actionsColumn, limitColumns, scopeColumn } from "../../parts/columns.tsx";
import { Search, useFinishedSearch } from "../../parts/controls.tsx";
import { ListPanel } from "../../parts/table.tsx";
import { fullness, Text } from "../../parts/values.tsx";
import type { LicenseProps } from "./outlook.ts";

interface LimitRow {
  key: string;
  scope: Scope;
  limit: LimitUse | undefined;
  fullness: number;
}

const MOST_SCOPES = 5000;

/** A license may have very many tokens, so the scopes that matter most are read before the rest. */
const STAGES: ScopeChoice[][] = [[{ only: "license" }, { only: "consumers" }, { only: "blocked" }], [{}]];

function rowsOf({ scope, limits }: Usage["items"][number]): LimitRow[] {
  return (limits.length > 0 ? limits : [undefined]).map((limit, index) => ({
    key: `${index} ${scopeKey(scope)}`,
    scope,
    limit,
    fullness: !limit || onlyCounts(limit) ? -1 : fullness(limitFigures(limit).used, limit.limit),
  }));
}

/** Yields the limits read so far, with the fullest first. A search also gives the scopes that have no limit. */
async function* readLimits(api: ApiClient, id: string, quota: string, search?: string): AsyncGenerator<List<LimitRow>> {
  const found = new Map<string, LimitRow[]>();
  for (const choices of search ? [[{ search }]] : STAGES) {
    let requests = choices.map((choice): ApiRequest<"usage"> => ({ params: { id, quota, ...choice } }));
    while (requests.length > 0) {
      const pages = await Promise.all(requests.map((request) => api.call("usage", request)));
      for (const item of pages.flatMap(({ items }) => items)) found.set(scopeKey(item.scope), rowsOf(item));
      requests = pages.flatMap(({ next }, index) => (next === null ? [] : { ...requests[index], cursor: next }));
      const rows = [...found.values()].flat().filter(({ limit }) => limit || search);
      const isTruncated = found.size >= MOST_SCOPES && requests.length > 0;
      yield { rows: rows.sort((a, b) => b.fullness - a.fullness), isTruncated };
      if (isTruncated) return;
    }
  }
}

export function Limits({ outlook }: LicenseProps): VNode {
  const { license, latestPeriod } = outlook;
  const period = latestPeriod ?? NO_QUOTA;
  const search = useFinishedSearch();
  const state = useApiQuery(["limits", license, period, search], (api) => readLimits(api, license, period, search));
  const hint = (
    <>
      Of each scope that has usage or a block in{" "}
      {period === outlook.quota.id ? (
        "this period"
      ) : (
        <>
          <Text>{period}</Text>, which has ended
        </>
      )}
      . The fullest come first.
    </>
  );
  return (
    <ListPanel<LimitRow>
      title="Limits"
      hint={hint}
      tools={<Search label="Search scopes" />}
      state={state}
      columns={[
        scopeColumn(),
        ...limitColumns<LimitRow>(),
        actionsColumn(({ scope }) => <BlockButton scope={scope} outlook={outlook} />),
      ]}
      keyOf={({ key }) => key}
      empty={search ? "No scope matches." : "No limit has usage to show in this period."}
      truncated="There are more scopes than are listed here, and some may be fuller. Search for any of them."
    />
  );
}
