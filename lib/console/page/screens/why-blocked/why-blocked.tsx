import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { type ApiClient, allItems } from "../../../../contract/client.ts";
import type { Explanation } from "../../../../contract/explanation.ts";
import type { Unreadable } from "../../../../contract/lists.ts";
import type { Match } from "../../../../contract/search.ts";
import { LeftOut } from "../../../../present/left-out.ts";
import { addressOf, PATHS, pairsIn, type Query, useAddress } from "../../address.ts";
import { codeOf } from "../../data/connection.ts";
import { refetchAll, useApiQuery } from "../../data/queries.ts";
import { Field, useFields } from "../../parts/controls.tsx";
import { Heading, Notices, Panel } from "../../parts/layout.tsx";
import { Empty, LeftOutNotices, Loaded } from "../../parts/states.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import { LicenseLink, Text, Zone } from "../../parts/values.tsx";
import { Blocks } from "../license/blocks.tsx";
import { Explained } from "./explanation.tsx";

export function WhyBlocked(): VNode {
  const { query } = useAddress();
  return (
    <>
      <Heading title="Why blocked?">Whether a call would be accepted now, scope by scope.</Heading>
      <Question asked={query} />
      {query.client || query.token ? (
        <Answer asked={query} />
      ) : (
        <div class="panel">
          <Empty>Give whichever you have: a company's name, a client or a token.</Empty>
        </div>
      )}
    </>
  );
}

function Question({ asked }: { asked: Query }): VNode {
  const { route } = useLocation();
  const { client = "", token = "", nexus = "", fields = "" } = asked;
  const [typed, bind, reset] = useFields({ client, token, nexus, fields });
  // Back and Forward change the address, and the form would otherwise keep showing what was last typed.
  useEffect(() => reset({ client, token, nexus, fields }), [client, token, nexus, fields, reset]);
  const ask = (event: Event): void => {
    event.preventDefault();
    const address = addressOf(PATHS.why, typed);
    if (address === addressOf(PATHS.why, { client, token, nexus, fields })) refetchAll();
    else route(address);
  };
  return (
    <form class="panel question" onSubmit={ask}>
      <Field label="Client or company" isId required={!typed.token} {...bind("client")} />
      <Field label="Token" isId {...bind("token")} />
      <Field label="Model" isId placeholder="Optional" {...bind("nexus")} />
      <Field label="Other fields" placeholder="user=u-1&ip=10.1.2.3" {...bind("fields")} />
      <button type="submit" class="primary">
        Check
      </button>
    </form>
  );
}

/** There are `matches` if the question named no client, and an `explanation` unless it has several. */
interface Finding {
  matches: Match[];
  explanation?: Explanation | undefined;
  unreadable?: Unreadable[] | undefined;
}

async function find(api: ApiClient, { token = "", client: text = token, nexus, fields }: Query): Promise<Finding> {
  const explain = (client: string, tokenId = token || undefined): Promise<Explanation> =>
    api.call("explain", { body: { ...pairsIn("Other fields", fields), client, tokenId, nexus } });
  try {
    return { matches: [], explanation: await explain(text) };
  } catch (error) {
    if (codeOf(error) !== "unknown-client") throw error;
  }
  const leftOut = new LeftOut();
  const matches = await allItems(leftOut.watch(api.pages("search", { params: { text } })));
  const [first, second] = matches;
  const explanation = first && !second ? await explain(first.client, first.token) : undefined;
  return { matches, explanation, unreadable: leftOut.unreadable };
}

function Answer({ asked }: { asked: Query }): VNode {
  const { client, token, nexus, fields } = asked;
  const state = useApiQuery(["why", client, token, nexus, fields], (api) => find(api, asked));
  return (
    <Loaded state={state} what="the answer">
      {({ matches, explanation, unreadable }) => (
        <>
          <LeftOutNotices unreadable={unreadable} />
          {explanation ? (
            <>
              <Notices tone="plain" sentences={matches.map(describeMatch)} />
              <Explained explanation={explanation} />
            </>
          ) : (
            <Matches matches={matches} />
          )}
        </>
      )}
    </Loaded>
  );
}

function describeMatch({ license, name = license, client, token }: Match): string {
  return `Found ${token ? `token ${token} of ` : ""}client ${client}, of ${name}.`;
}

/** Lets the user choose among the clients found. If all are of one license, its blocks may already be the answer. */
function Matches({ matches }: { matches: Match[] }): VNode {
  const { query, withChanges } = useAddress();
  const columns: Column<Match>[] = [
    {
      title: "Client",
      cell: ({ client, token = query.token }) => (
        <a href={withChanges({ client, token, search: undefined })}>
          <Text>{client}</Text>
        </a>
      ),
    },
    { title: "Consumer", cell: ({ consumer }) => <Text>{consumer}</Text> },
    { title: "License", kind: "prose", cell: ({ license, name }) => <LicenseLink id={license} name={name} /> },
  ];
  const [first] = matches;
  return (
    <>
      <Panel title="Matches" hint={first && "Choose the client whose calls are refused."}>
        <Table
          label="Matches"
          rows={matches}
          columns={columns}
          pageName="matchesPage"
          pageSize={10}
          empty="No such client, token or company. A client or a token must be given whole, in its own letter case."
        />
      </Panel>
      {first && matches.every(({ license }) => license === first.license) && (
        <Zone.Provider value={first.timezone}>
          <Blocks outlook={first} />
        </Zone.Provider>
      )}
    </>
  );
}
