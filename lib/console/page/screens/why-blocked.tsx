import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import type { Explanation, LimitUse } from "../../../contract/views.ts";
import { describeScope } from "../../../model/usage/scope.ts";
import { balanceFacts } from "../../../present/balance-words.ts";
import { describePauses, describeToken, verdictLines } from "../../../present/check-words.ts";
import { describeGroup } from "../../../present/words.ts";
import { UnblockButton } from "../actions/block.tsx";
import { addressOf, PATHS, type Query, useAddress } from "../address.ts";
import { readAgain, useReading } from "../data/reading.ts";
import { limitColumns } from "../parts/columns.tsx";
import { Field, useFields } from "../parts/controls.tsx";
import { Heading, Notice, Notices, Panel } from "../parts/layout.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Amount, BlockBadge, LicenseLink, OutrankedManual, Text } from "../parts/values.tsx";

/** A row for each limit. Only a scope's first names it. */
interface Row {
  head: Explanation["scopes"][number] | undefined;
  limit: LimitUse | undefined;
}

const MIDDLEWARE = {
  told: "The middleware has been told",
  undelivered: "The middleware has not been told yet",
  nothing: "",
};

const COLUMNS: Column<Row>[] = [
  { title: "Scope", kind: "prose", cell: ({ head }) => head && <Text>{describeScope(head.scope)}</Text> },
  {
    title: "Block",
    cell: ({ head }) =>
      head &&
      (head.block || head.middleware === "undelivered") && (
        <>
          {head.block ? <BlockBadge block={head.block} /> : "Lifted"}
          <small>{MIDDLEWARE[head.middleware]}</small>
          <OutrankedManual manual={head.outrankedManual} />
        </>
      ),
  },
  ...limitColumns<Row>(),
  {
    title: "Actions",
    kind: "buttons",
    cell: ({ head }) => head?.block && <UnblockButton block={head.block} outranked={head.outrankedManual} />,
  },
];

export function WhyBlocked(): VNode {
  const { query } = useAddress();
  return (
    <>
      <Heading title="Why blocked?">Whether a call would be accepted now, scope by scope.</Heading>
      <Question asked={query} />
      {query.client ? (
        <Answer asked={query} />
      ) : (
        <div class="panel">
          <Empty>Name the client that is being refused, and its token if you know it.</Empty>
        </div>
      )}
    </>
  );
}

function Question({ asked }: { asked: Query }): VNode {
  const { route } = useLocation();
  const { client = "", token = "", nexus = "", fields = "" } = asked;
  const [typed, bind, reset] = useFields({ client, token, nexus, fields });
  // Back and Forward bring another question.
  useEffect(() => reset({ client, token, nexus, fields }), [client, token, nexus, fields, reset]);
  const ask = (event: Event): void => {
    event.preventDefault();
    const address = addressOf(PATHS.why, typed);
    if (address === addressOf(PATHS.why, { client, token, nexus, fields })) readAgain();
    else route(address);
  };
  return (
    <form class="panel question" onSubmit={ask}>
      <Field label="Client" isId required {...bind("client")} />
      <Field label="Token" isId placeholder="Optional" {...bind("token")} />
      <Field label="Model" isId placeholder="Optional" {...bind("nexus")} />
      <Field label="Other fields" placeholder="user=u-1&ip=10.1.2.3" {...bind("fields")} />
      <button type="submit" class="primary">
        Check
      </button>
    </form>
  );
}

/** Unlike a query string's, these values are taken as they are typed: an e-mail address may hold a `+`. */
function otherFields(text = ""): Record<string, string> {
  const pairs = text.split("&").filter((pair) => pair.trim());
  return Object.fromEntries(
    pairs.map((pair) => {
      const [name = "", ...value] = pair.split("=");
      if (value.length === 0) throw new Error("Other fields must be name=value, with & between them.");
      return [name.trim(), value.join("=")];
    }),
  );
}

function Answer({ asked: { client, token, nexus, fields } }: { asked: Query }): VNode {
  const reading = useReading(["explain", client, token, nexus, fields], async (api) =>
    api.call("explain", { body: { ...otherFields(fields), client, tokenId: token, nexus } }),
  );
  return (
    <Loaded reading={reading} what="the answer">
      {(explanation) => (
        <>
          <div class="verdict" role="status">
            {verdictLines(explanation).map(({ text, tone }) => (
              <Notice key={text} tone={tone}>
                <Text>{text}</Text>
              </Notice>
            ))}
          </div>
          <Notices tone="warning" sentences={describePauses(explanation)} />
          <Scopes explanation={explanation} />
        </>
      )}
    </Loaded>
  );
}

function Scopes({ explanation: { license, quota, scopes, groups = {}, token } }: { explanation: Explanation }): VNode {
  const unbound = scopes.filter(
    ({ block, limits, middleware }) => !block && limits.length === 0 && middleware !== "undelivered",
  );
  const blockedFirst = scopes
    .filter((scope) => !unbound.includes(scope))
    .sort((a, b) => Number(!a.block) - Number(!b.block));
  const rows = blockedFirst.flatMap((scope): Row[] => {
    const [first, ...others] = scope.limits;
    return [{ head: scope, limit: first }, ...others.map((limit) => ({ head: undefined, limit }))];
  });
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
    ...(token ? [`TMS: ${describeToken(token)}`] : []),
    ...(unbound.length > 0
      ? [`No limit and no block: ${unbound.map(({ scope }) => describeScope(scope)).join("; ")}.`]
      : []),
    ...Object.entries(groups).map(([name, patterns]) => describeGroup(name, patterns)),
  ];
  return (
    <Panel title="Scopes" hint={hint}>
      <Table label="Scopes" rows={rows} columns={COLUMNS} empty="No limit or block applies to this call." />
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
