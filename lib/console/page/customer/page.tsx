import type { VNode } from "preact";
import type { Customer } from "../../../contract/customer.ts";
import { useAddress } from "../address.ts";
import { isDenied, USER_KEY, useApiQuery } from "../data/queries.ts";
import { Frame } from "../frame.tsx";
import { Heading } from "../parts/layout.tsx";
import { Loaded } from "../parts/states.tsx";
import { TabLinks } from "../parts/tabs.tsx";
import { Time, Zone } from "../parts/values.tsx";
import { Blocks } from "./blocks.tsx";
import { Calls } from "./calls.tsx";
import { Limits } from "./limits.tsx";
import { useBlocks } from "./lists.ts";
import { Statements } from "./statements.tsx";
import { Summary } from "./summary.tsx";
import { Usage } from "./usage.tsx";

export interface CustomerProps {
  customer: Customer;
}

const TABS = [
  { view: undefined, title: "Usage", View: Usage },
  { view: "calls", title: "Calls", View: Calls },
  { view: "limits", title: "Limits", View: Limits },
  { view: "blocks", title: "Blocks", View: Blocks },
  { view: "statements", title: "Statements", View: Statements },
] as const;

function Tabs(props: CustomerProps): VNode {
  const { query, withChanges } = useAddress();
  const tabs = TABS.filter(({ view }) => props.customer.isWholeLicense || view !== "statements");
  const current = tabs.find(({ view }) => view === query.view) ?? TABS[0];
  const addressOf = (view: string | undefined): string =>
    withChanges({ view, search: undefined, sort: undefined, reverse: undefined });
  return (
    <>
      <TabLinks tabs={tabs} current={current.view} addressOf={addressOf} />
      <current.View {...props} />
    </>
  );
}

export function CustomerPage(): VNode {
  const state = useApiQuery([USER_KEY], (api) => api.call("customer"));
  const blocks = useBlocks();
  return (
    <Frame place="customer">
      {isDenied(state.error) ? (
        <div class="entrance" role="alert">
          <Heading title="This link does not work">
            It is incomplete, has expired or has been withdrawn. Ask whoever sent it for a new one.
          </Heading>
        </div>
      ) : (
        <Loaded state={state} what="your usage">
          {(customer) => (
            <Zone.Provider value={customer.timezone}>
              <Heading title={customer.name}>
                Days are in {customer.timezone}. This link works until <Time at={customer.expiresAt} style="day" />.
              </Heading>
              <Summary customer={customer} blocks={blocks} />
              <Tabs customer={customer} />
            </Zone.Provider>
          )}
        </Loaded>
      )}
    </Frame>
  );
}
