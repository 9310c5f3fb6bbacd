import type { VNode } from "preact";
import { type ParkedRow, parkReasonSchema } from "../../../contract/views.ts";
import { Opener } from "../actions/dialog.tsx";
import { FieldsDialog, ReplayDialog } from "../actions/parked.tsx";
import { useAddress } from "../address.ts";
import { growingList } from "../data/lists.ts";
import { useReading } from "../data/reading.ts";
import { timeColumn } from "../parts/columns.tsx";
import { Select } from "../parts/controls.tsx";
import { Notice, Panel } from "../parts/layout.tsx";
import { Loaded } from "../parts/states.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Amount, Badge, Text } from "../parts/values.tsx";

const MOST_ROWS = 5000;
const REASONS = [["", "Any reason"] as const, ...parkReasonSchema.options.map((reason) => [reason, reason] as const)];

const COLUMNS: Column<ParkedRow>[] = [
  timeColumn("Arrived", ({ arrivedAt }) => arrivedAt),
  { title: "Reason", cell: ({ reason }) => <Badge tone="warning">{reason}</Badge> },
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
  {
    title: "Actions",
    kind: "buttons",
    cell: ({ id }) => (
      <>
        <Opener dialog={<FieldsDialog id={id} />} label={`Fields of ${id}`}>
          Fields
        </Opener>
        <Opener dialog={<ReplayDialog choice={{ ids: [id] }} />} label={`Replay ${id}`}>
          Replay…
        </Opener>
      </>
    ),
  },
];

/** They are read again when the status gives another `count`. */
export function ParkedRows({ count }: { count: string }): VNode {
  const { query, change } = useAddress();
  const reason = parkReasonSchema.safeParse(query.reason).data;
  const reading = useReading(["parked", count], (api) => growingList(api.pages("listParked"), MOST_ROWS));
  const tools = count !== "0" && (
    <>
      <Select label="Reason" choices={REASONS} value={reason ?? ""} onChoose={(chosen) => change({ reason: chosen })} />
      <Opener dialog={<ReplayDialog choice={{ reason }} />} isPrimary>
        {reason ? "Replay these…" : "Replay all…"}
      </Opener>
    </>
  );
  return (
    <Panel
      title="Parked rows"
      hint="What could not be counted, the oldest first. Its content stays hidden."
      tools={tools}
    >
      <Loaded reading={reading} what="the parked rows">
        {({ rows, isCut }) => (
          <>
            <Table
              label="Parked rows"
              rows={rows.filter((row) => !reason || row.reason === reason)}
              columns={COLUMNS}
              pageSize={20}
              empty={rows.length === 0 ? "Nothing is parked." : "None of those listed is parked for this reason."}
            />
            {isCut && (
              <Notice tone="plain">
                More are parked than are listed here. A replay takes them too, and quota parked list prints them.
              </Notice>
            )}
          </>
        )}
      </Loaded>
    </Panel>
  );
}
