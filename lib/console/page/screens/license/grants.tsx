import type { VNode } from "preact";
import type { GrantView } from "../../../../contract/balances.ts";
import { type GrantState, stateOfGrant } from "../../../../present/balance-words.ts";
import { Opener } from "../../actions/dialog.tsx";
import { RevokeDialog } from "../../actions/grant.tsx";
import { growingList } from "../../data/lists.ts";
import { useReading } from "../../data/reading.ts";
import { amountColumn, timeColumn } from "../../parts/columns.tsx";
import { Panel } from "../../parts/layout.tsx";
import { Loaded } from "../../parts/states.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import { Badge, Text } from "../../parts/values.tsx";
import type { LicenseProps } from "./outlook.ts";

const STATES: Record<GrantState, string> = {
  valid: "Valid",
  "to come": "To come",
  spent: "Spent",
  ended: "Ended",
  revoked: "Revoked",
};

function columnsAt(now: number, license: string): Column<GrantView>[] {
  const stateOf = (grant: GrantView): GrantState => stateOfGrant(grant, now);
  const mayStillPay = (grant: GrantView): boolean => ["valid", "to come"].includes(stateOf(grant));
  return [
    {
      title: "Grant",
      kind: "prose",
      cell: ({ id, note, by }) => (
        <>
          <Text>{id}</Text>
          <small>
            <Text>{note}</Text> · by <Text>{by}</Text>
          </small>
        </>
      ),
    },
    {
      title: "State",
      cell: (grant) => <Badge tone={stateOf(grant) === "valid" ? "good" : "plain"}>{STATES[stateOf(grant)]}</Badge>,
    },
    amountColumn("aToken", ({ aToken }) => aToken),
    amountColumn("Spent", ({ spent }) => spent),
    timeColumn("From", ({ from }) => from),
    timeColumn("Until", ({ until, revokedAt }) =>
      revokedAt !== null && (until === null || revokedAt < until) ? revokedAt : until,
    ),
    { title: "Priority", kind: "number", cell: ({ priority }) => String(priority) },
    {
      title: "Actions",
      kind: "buttons",
      cell: (grant) =>
        mayStillPay(grant) && (
          <Opener dialog={<RevokeDialog license={license} grant={grant} />} label={`Revoke ${grant.id}`}>
            Revoke…
          </Opener>
        ),
    },
  ];
}

export function Grants({ outlook: { license } }: LicenseProps): VNode {
  const reading = useReading(["grants", license], (api) =>
    growingList(api.pages("listGrants", { params: { id: license } })),
  );
  return (
    <Panel title="Grants" hint="Top-ups and credits, in the order in which they pay.">
      <Loaded reading={reading} what="the grants">
        {({ rows }) => (
          <Table
            label="Grants"
            rows={rows}
            columns={columnsAt(Date.now(), license)}
            empty="No grants. The Grant button above makes one."
          />
        )}
      </Loaded>
    </Panel>
  );
}
