import type { VNode } from "preact";
import type { ApiClient } from "../../../../contract/client.ts";
import { type ParkedRow, parkReasonSchema } from "../../../../contract/parked.ts";
import { describeReplay, type ReplayChoice, replayAll } from "../../../../present/replay.ts";
import { Action, closeDialog, Dialog, DialogButton, type Outcome } from "../../actions/dialog.tsx";
import { useAddress } from "../../address.ts";
import { codeOf } from "../../data/connection.ts";
import { accumulatePages, useApiQuery } from "../../data/queries.ts";
import { actionsColumn, timeColumn } from "../../parts/columns.tsx";
import { Select } from "../../parts/controls.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { type Column, ListPanel } from "../../parts/table.tsx";
import { Amount, Badge, Nothing, Text } from "../../parts/values.tsx";

const MOST_ROWS = 5000;
const REASONS = [["", "Any reason"] as const, ...parkReasonSchema.options.map((reason) => [reason, reason] as const)];

const PARKED_COLUMNS: Column<ParkedRow>[] = [
  timeColumn("Arrived", ({ arrivedAt }) => arrivedAt),
  { title: "Reason", cell: ({ reason }) => <Badge tone="warning">{reason}</Badge> },
  { title: "Client", cell: ({ client }) => (client ? <Text>{client}</Text> : <Nothing />) },
  {
    title: "Detail",
    kind: "prose",
    cell: ({ id, detail, source }) => (
      <>
        <Text>{detail}</Text>
        <small>
          {id} · from the {source} queue
        </small>
      </>
    ),
  },
  { title: "Bytes", kind: "number", cell: ({ bytes }) => <Amount value={String(bytes)} /> },
  actionsColumn(({ id }) => (
    <>
      <DialogButton dialog={<FieldsDialog id={id} />} label={`Fields of ${id}`}>
        Fields
      </DialogButton>
      <DialogButton dialog={<ReplayDialog choice={{ ids: [id] }} />} label={`Replay ${id}`}>
        Replay…
      </DialogButton>
    </>
  )),
];

export function ParkedRows(): VNode {
  const { query, change } = useAddress();
  const reason = parkReasonSchema.safeParse(query.reason).data;
  const state = useApiQuery(["parked"], (api) => accumulatePages(api.pages("listParked"), MOST_ROWS));
  const tools = Boolean(state.progress?.value.rows.length) && (
    <>
      <Select label="Reason" choices={REASONS} value={reason ?? ""} onChoose={(chosen) => change({ reason: chosen })} />
      <DialogButton dialog={<ReplayDialog choice={{ reason }} />} isPrimary>
        {reason ? "Replay these…" : "Replay all…"}
      </DialogButton>
    </>
  );
  return (
    <ListPanel
      title="Parked rows"
      hint="What could not be counted, the oldest first. Its content stays hidden."
      tools={tools}
      state={state}
      columns={PARKED_COLUMNS}
      keyOf={({ id }) => id}
      select={(rows) => rows.filter((row) => !reason || row.reason === reason)}
      pageSize={20}
      empty="Nothing is parked."
      noMatch="None of those listed is parked for this reason."
      truncated="More are parked than are listed here. A replay takes them too, and quota parked list prints them."
    />
  );
}

function ReplayDialog({ choice }: { choice: ReplayChoice }): VNode {
  const { ids, reason } = choice;
  async function apply(api: ApiClient): Promise<Outcome> {
    try {
      const totals = await replayAll(api, choice);
      const caveats = totals.parked > 0 ? ["A row stays parked until what it was parked for is mended."] : [];
      return { sentence: await describeReplay(api, totals), caveats };
    } catch (error) {
      // Somebody else replayed the row first, or an earlier attempt did and its reply was lost.
      if (ids && codeOf(error) === "not-found") return { sentence: "The row is no longer parked." };
      throw error;
    }
  }
  const which = ids ? `Row ${ids.join(", ")}` : `Every ${reason ? `row that is parked as ${reason}` : "parked row"}`;
  return (
    <Action title="Replay parked rows" confirm="Replay" apply={apply}>
      <p>
        <b>{which}</b> is tried again, as of its first arrival.
      </p>
      <p>What can now be counted is counted once, and may raise blocks. The rest stays parked.</p>
    </Action>
  );
}

function FieldsDialog({ id }: { id: string }): VNode {
  const state = useApiQuery(["showParked", id], (api) => api.call("showParked", { params: { id } }));
  return (
    <Dialog title="A parked row's fields">
      <div>
        <p class="hint">Other fields may hold prompts, so their values are hidden.</p>
        <Loaded state={state} what="the row">
          {({ fields }) =>
            fields ? (
              <dl>
                {Object.entries(fields).map(([name, value]) => (
                  <div key={name}>
                    <dt>
                      <Text>{name}</Text>
                    </dt>
                    <dd>
                      <Text>{value}</Text>
                    </dd>
                  </div>
                ))}
              </dl>
            ) : (
              <Empty>It is no JSON object, so it has no fields to show.</Empty>
            )
          }
        </Loaded>
        <footer>
          <button type="button" onClick={closeDialog}>
            Close
          </button>
        </footer>
      </div>
    </Dialog>
  );
}
