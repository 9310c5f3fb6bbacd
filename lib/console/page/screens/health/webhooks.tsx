import type { VNode } from "preact";
import type { WebhookView } from "../../../../contract/webhooks.ts";
import { labelPairs } from "../../../../present/naming.ts";
import { atLeast } from "../../../../present/words.ts";
import { timeColumn } from "../../parts/columns.tsx";
import { Panel } from "../../parts/layout.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import { Badge, Text, Time } from "../../parts/values.tsx";

function State({ webhook: { failingSince, undelivered, lastError } }: { webhook: WebhookView }): VNode {
  if (undelivered.count === 0) return <Badge tone="good">Nothing waits</Badge>;
  return (
    <>
      {failingSince ? <Badge tone="bad">Failing</Badge> : <Badge tone="plain">Sending</Badge>}
      {lastError && (
        <small>
          {failingSince ? "Since" : "Last failed at"} <Time at={failingSince ?? lastError.at} />:{" "}
          <Text>{lastError.message}</Text>
        </small>
      )}
    </>
  );
}

const COLUMNS: Column<WebhookView>[] = [
  {
    title: "Webhook",
    kind: "prose",
    cell: (webhook) => (
      <>
        <Text>{webhook.id}</Text>
        <small>
          <Text>{[webhook.host, webhook.format, ...labelPairs(webhook)].join(" · ")}</Text>
        </small>
      </>
    ),
  },
  { title: "Types", kind: "prose", cell: ({ types }) => <span class="hint">{types.join(", ")}</span> },
  { title: "State", kind: "prose", cell: (webhook) => <State webhook={webhook} /> },
  { title: "Undelivered", kind: "number", cell: ({ undelivered }) => atLeast(undelivered) },
  timeColumn("Oldest", ({ oldest }) => oldest),
];

export function Webhooks({ webhooks }: { webhooks: WebhookView[] }): VNode {
  return (
    <Panel title="Webhooks">
      <Table
        label="Webhooks"
        rows={webhooks}
        columns={COLUMNS}
        pageName="webhooksPage"
        empty="There are none. quota webhook add makes one."
      />
    </Panel>
  );
}
