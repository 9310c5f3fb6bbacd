import type { VNode } from "preact";
import type { Status } from "../../../../contract/status.ts";
import { hasTms } from "../../../../present/deployment.ts";
import { atLeast, pluralize } from "../../../../present/words.ts";
import { useApiQuery } from "../../data/queries.ts";
import { timeColumn } from "../../parts/columns.tsx";
import { Figure, Heading, Notice, Panel } from "../../parts/layout.tsx";
import { Loaded } from "../../parts/states.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import { LicenseLink, Nothing, Time } from "../../parts/values.tsx";
import { ParkedRows } from "./parked-rows.tsx";
import { Webhooks } from "./webhooks.tsx";

const ENDING_COLUMNS: Column<Status["endingSoon"][number]>[] = [
  { title: "License", cell: ({ license }) => <LicenseLink id={license} /> },
  timeColumn("No quota after", ({ at }) => at),
];

export function Health(): VNode {
  const state = useApiQuery(["status"], (api) => api.call("status"));
  const queues = state.progress?.value.queues;
  return (
    <>
      <Heading title="Health">
        What is waiting to be counted or delivered.{" "}
        {queues && (
          <>
            The queues are as of <Time at={queues.at} />.
          </>
        )}
      </Heading>
      <Loaded state={state} what="the service's status">
        {({ queues, delivery, webhooks, webhooksStalledSince, overdueSince, endingSoon }) => (
          <>
            {overdueSince && (
              <Notice tone="warning">
                The sweep has had work due since <Time at={overdueSince} />. Until it catches up, blocks may lift late.
              </Notice>
            )}
            {webhooksStalledSince && (
              <Notice tone="warning">
                The function that sends webhooks has had messages waiting since <Time at={webhooksStalledSince} />.
              </Notice>
            )}
            <div class="figures">
              <Backlog label="Usage messages waiting" queue={queues?.usage} />
              {hasTms(queues) && <Backlog label="TMS reports waiting" queue={queues?.tms} />}
              <Delivery label="Undelivered: middleware" delivery={delivery.middleware} />
              {hasTms(queues) && <Delivery label="Undelivered: TMS" delivery={delivery.tms} />}
            </div>
            <Webhooks webhooks={webhooks} />
            <ParkedRows />
            {endingSoon.length > 0 && (
              <Panel
                title="Quotas that end soon"
                hint="No quota follows these, so their licenses will be blocked unless they are renewed."
              >
                <Table
                  label="Quotas that end soon"
                  rows={endingSoon}
                  columns={ENDING_COLUMNS}
                  pageName="endingPage"
                  pageSize={10}
                />
              </Panel>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function Backlog({
  label,
  queue,
}: {
  label: string;
  queue: NonNullable<Status["queues"]>["usage"] | undefined;
}): VNode {
  if (!queue) {
    return (
      <Figure label={label} note="The sweep has not seen the queue yet">
        <Nothing />
      </Figure>
    );
  }
  const { name, messages, consumers } = queue;
  return (
    <Figure
      label={label}
      tone={consumers === 0 ? "bad" : "plain"}
      note={`${name} has ${pluralize(consumers, "consumer")}`}
    >
      {messages.toLocaleString("en-US")}
    </Figure>
  );
}

function Delivery({
  label,
  delivery: { paused, undelivered, oldest },
}: {
  label: string;
  delivery: Status["delivery"]["tms"];
}): VNode {
  const note = (
    <>
      {paused ? <b>Paused, until quota delivery resume</b> : "Delivery is on"}
      {oldest && (
        <>
          . The oldest is from <Time at={oldest} />
        </>
      )}
    </>
  );
  return (
    <Figure label={label} tone={paused || undelivered.count > 0 ? "warning" : "plain"} note={note}>
      {atLeast(undelivered)}
    </Figure>
  );
}
