import type { VNode } from "preact";
import type { Explanation } from "../../../../contract/explanation.ts";
import type { LimitUse } from "../../../../contract/usage.ts";
import type { Block } from "../../../../model/blocks/block.ts";
import { describeScope, scopeKey } from "../../../../model/usage/scope.ts";
import { describePauses, describeToken, verdictLines } from "../../../../present/explanation.ts";
import { balanceFacts, describeGroup } from "../../../../present/words.ts";
import { UnblockButton } from "../../actions/block.tsx";
import { licenseAddress } from "../../address.ts";
import { actionsColumn, limitColumns } from "../../parts/columns.tsx";
import { Notices, Panel } from "../../parts/layout.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import {
  Amount,
  BlockBadge,
  LicenseLink,
  NoEnd,
  OutrankedManual,
  ScopeName,
  Text,
  Time,
  Zone,
} from "../../parts/values.tsx";
import { BLOCK_COLUMNS, keyOfBlock } from "../license/blocks.tsx";

/** The table has a row for each limit. `scopeState` is set only in the first row of each scope. */
interface Row {
  key: string;
  scopeState: Explanation["scopes"][number] | undefined;
  limit: LimitUse | undefined;
}

const MIDDLEWARE = {
  told: "The middleware has been told",
  undelivered: "The middleware has not been told yet",
  nothing: "",
};

const COLUMNS: Column<Row>[] = [
  {
    title: "Scope",
    kind: "prose",
    cell: ({ scopeState }) => scopeState && <ScopeName scope={scopeState.scope} />,
  },
  {
    title: "Block",
    kind: "prose",
    cell: ({ scopeState }) =>
      scopeState &&
      (scopeState.block || scopeState.middleware === "undelivered") && (
        <>
          {scopeState.block ? <BlockFacts block={scopeState.block} /> : "Lifted"}
          <small>{MIDDLEWARE[scopeState.middleware]}</small>
          <OutrankedManual manual={scopeState.outrankedManual} />
        </>
      ),
  },
  ...limitColumns<Row>(),
  actionsColumn(
    ({ scopeState }) =>
      scopeState?.block && <UnblockButton block={scopeState.block} outranked={scopeState.outrankedManual} />,
  ),
];

function BlockFacts({ block }: { block: Block }): VNode {
  return (
    <>
      <BlockBadge block={block} />
      <div>{block.note && <Text>{block.note}</Text>}</div>
      {block.until ? (
        <div class="nowrap">
          Until <Time at={block.until} />
        </div>
      ) : (
        <NoEnd block={block} />
      )}
    </>
  );
}

export function Explained({ explanation }: { explanation: Explanation }): VNode {
  const { license, timezone, narrower } = explanation;
  const hint = (
    <>
      On a token, a model or a field that you did not give.{" "}
      {narrower.more && <a href={licenseAddress(license, { view: "blocks" })}>The license has more.</a>}
    </>
  );
  return (
    <Zone.Provider value={timezone}>
      <div class="verdict" role="status">
        {verdictLines(explanation, timezone).map(({ text, tone }) => (
          <Notices key={text} tone={tone} sentences={[text]} />
        ))}
      </div>
      <Notices tone="warning" sentences={describePauses(explanation)} />
      <Scopes explanation={explanation} />
      {narrower.blocks.length > 0 && (
        <Panel title="Other blocks" hint={hint}>
          <Table label="Other blocks" rows={narrower.blocks} columns={BLOCK_COLUMNS} keyOf={keyOfBlock} />
        </Panel>
      )}
    </Zone.Provider>
  );
}

function Scopes({ explanation }: { explanation: Explanation }): VNode {
  const { license, timezone, quota, scopes, groups = {}, token } = explanation;
  const unlimited = scopes.filter(
    ({ block, limits, middleware }) => !block && limits.length === 0 && middleware !== "undelivered",
  );
  const blockedFirst = scopes
    .filter((scope) => !unlimited.includes(scope))
    .sort((a, b) => Number(!a.block) - Number(!b.block));
  const rows = blockedFirst.flatMap((state) =>
    (state.limits.length > 0 ? state.limits : [undefined]).map(
      (limit, index): Row => ({
        key: `${index} ${scopeKey(state.scope)}`,
        scopeState: index === 0 ? state : undefined,
        limit,
      }),
    ),
  );
  const hint = (
    <>
      License <LicenseLink id={license} />
      {quota?.balance && (
        <>
          {" "}
          has <Amount value={quota.balance.left} /> aToken left in <Text>{quota.id}</Text>
          {balanceFacts(quota).map((fact) => `; ${fact}`)}
        </>
      )}
    </>
  );
  const remarks = [
    ...(token ? [`TMS: ${describeToken(token, timezone)}`] : []),
    ...(unlimited.length > 0
      ? [`No limit and no block: ${unlimited.map(({ scope }) => describeScope(scope)).join("; ")}.`]
      : []),
    ...Object.entries(groups).map(([name, patterns]) => describeGroup(name, patterns)),
  ];
  return (
    <Panel title="Scopes" hint={hint}>
      <Table
        label="Scopes"
        rows={rows}
        columns={COLUMNS}
        keyOf={({ key }) => key}
        empty="No limit or block applies to this call."
      />
      <ul class="remarks">
        {remarks.map((remark) => (
          <li key={remark}>
            <Text>{remark}</Text>
          </li>
        ))}
      </ul>
    </Panel>
  );
}
