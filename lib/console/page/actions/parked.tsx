import type { VNode } from "preact";
import type { ApiClient } from "../../../contract/client.ts";
import { describeReplay, type ReplayChoice, replayAll } from "../../../present/replay.ts";
import { codeOf } from "../data/api.ts";
import { useReading } from "../data/reading.ts";
import { Empty, Loaded } from "../parts/states.tsx";
import { Text } from "../parts/values.tsx";
import { Action, type Outcome } from "./action.tsx";
import { Dialog } from "./dialog.tsx";

export function ReplayDialog({ choice }: { choice: ReplayChoice }): VNode {
  const { ids, reason } = choice;
  async function apply(api: ApiClient): Promise<Outcome> {
    try {
      const totals = await replayAll(api, choice);
      const caveat = totals.parked > 0 ? "A row stays parked until what it was parked for is mended." : undefined;
      return { sentence: describeReplay(totals), caveat };
    } catch (error) {
      // Somebody else was first, or we were and the reply was lost.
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

export function FieldsDialog({ id }: { id: string }): VNode {
  const reading = useReading(["showParked", id], (api) => api.call("showParked", { params: { id } }));
  return (
    <Dialog title="A parked row's fields">
      {(close) => (
        <div>
          <p class="hint">Other fields may hold prompts, so their values are hidden.</p>
          <Loaded reading={reading} what="the row">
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
            <button type="button" onClick={close}>
              Close
            </button>
          </footer>
        </div>
      )}
    </Dialog>
  );
}
