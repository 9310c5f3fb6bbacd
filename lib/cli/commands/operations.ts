import pMap from "p-map";
import { allItems } from "../../contract/client.ts";
import { parkReasonSchema } from "../../contract/parked.ts";
import { RECEIVERS, type Receiver } from "../../contract/receivers.ts";
import { hasTms } from "../../present/deployment.ts";
import { LeftOut } from "../../present/left-out.ts";
import { printable } from "../../present/printable.ts";
import { describeReplay, replayAll } from "../../present/replay.ts";
import { atLeast, formatTime, pluralize } from "../../present/words.ts";
import { option } from "../arguments.ts";
import { connect } from "../connect.ts";
import { reportLeftOut } from "../failure.ts";
import { type GlobalOptions, WrongUsage } from "../options.ts";
import { print, printJson, printTable, readAll, show, withProgress } from "../output.ts";
import { printWebhooks } from "./webhooks.ts";

export async function status(options: GlobalOptions): Promise<void> {
  show(options, await connect(options).call("status"), (status) => {
    const { queues, parked, delivery, webhooks, webhooksStalledSince, overdueSince, endingSoon } = status;
    const backlog = queues
      ? [queues.usage, queues.tms ?? []]
          .flat()
          .map((queue) => [queue.name, String(queue.messages), String(queue.consumers), formatTime(queues.at)])
      : [];
    printTable(["Queue", "Backlog>", "Consumers>", "Seen"], backlog, "The sweep has not seen the queues yet.");
    print();
    const receivers = Object.entries(delivery)
      .filter(([name]) => hasTms(queues) || name !== "tms")
      .map(([name, { paused, undelivered, oldest }]) => [
        name,
        paused ? "paused" : "on",
        atLeast(undelivered),
        formatTime(oldest),
      ]);
    printTable(["Receiver", "Delivery", "Undelivered>", "Oldest"], receivers);
    print();
    if (webhooks.length > 0) {
      printWebhooks(webhooks);
      print();
    }
    print(`Parked rows: ${atLeast(parked)}`, parked.count > 0 ? "yellow" : undefined);
    if (overdueSince) print(`The sweep has had work due since ${formatTime(overdueSince)}.`, "yellow");
    if (webhooksStalledSince)
      print(`The webhooks function has had messages waiting since ${formatTime(webhooksStalledSince)}.`, "yellow");
    for (const { license, at } of endingSoon)
      print(`License ${license} has no quota after ${formatTime(at)}.`, "yellow");
  });
}

async function setPaused(options: GlobalOptions, only: Receiver | undefined, paused: boolean): Promise<void> {
  const api = connect(options);
  const items = [];
  for (const receiver of only ? [only] : RECEIVERS)
    items.push(await api.call("setDelivery", { params: { receiver }, body: { paused } }));
  show(options, { items }, (result) => {
    for (const { receiver } of result.items) print(`Delivery to ${receiver} is ${paused ? "paused" : "on"}.`);
  });
}

export function pause(options: GlobalOptions, receiver?: Receiver): Promise<void> {
  return setPaused(options, receiver, true);
}

export function resume(options: GlobalOptions, receiver?: Receiver): Promise<void> {
  return setPaused(options, receiver, false);
}

export async function resync(options: GlobalOptions, only?: Receiver): Promise<void> {
  const api = connect(options);
  const items = (only ? [only] : RECEIVERS).map((receiver) => ({ receiver, queued: 0 }));
  const leftOut = new LeftOut();
  await withProgress("Queueing", async (update) => {
    for (const item of items) {
      for await (const { queued } of leftOut.watch(api.pages("resync", { params: { receiver: item.receiver } }))) {
        item.queued += queued;
        update(`Queued ${item.queued} for ${item.receiver}`);
      }
    }
  });
  show(options, { items, unreadable: leftOut.unreadable }, () => {
    for (const { receiver, queued } of items) print(`${pluralize(queued, "change")} queued for ${receiver}.`);
  });
  reportLeftOut(leftOut.unreadable);
}

type Selection = GlobalOptions & { reason?: string };

export async function list(options: GlobalOptions): Promise<void> {
  const { items } = await readAll(connect(options).pages("listParked"));
  show(options, { items }, () => {
    const rows = items.map(({ id, arrivedAt, bytes, reason, client = "-", detail }) => [
      id,
      formatTime(arrivedAt),
      String(bytes),
      reason,
      client,
      detail,
    ]);
    printTable(["Id", "Arrived", "Bytes>", "Reason", "Client", ""], rows, "Nothing is parked.");
  });
}

export async function showRow(options: GlobalOptions & { reveal?: boolean }, id: string): Promise<void> {
  const api = connect(options);
  const row = await api.call("showParked", { params: { id } });
  let content = Buffer.alloc(0);
  while (options.reveal && content.length < row.bytes) {
    const part = await api.call("showParked", { params: { id, reveal: true, offset: content.length } });
    content = Buffer.concat([content, Buffer.from(part.content ?? "", "base64")]);
  }
  show(options, options.reveal ? { ...row, content: content.toString() } : row, () => {
    // A pipe gets the row's exact bytes, so that the row can be corrected and sent again.
    if (options.reveal)
      return void process.stdout.write(process.stdout.isTTY ? `${printable(content.toString(), "\n")}\n` : content);
    print(`${row.reason}: ${row.detail}`, "bold");
    print(`Arrived ${formatTime(row.arrivedAt)} on the ${row.source} queue, ${pluralize(row.bytes, "byte")}.`);
    printTable(["Field", "Value"], Object.entries(row.fields ?? {}), "It has no fields to show.");
    print("--reveal prints the whole row.");
  });
}

export async function replay(options: Selection, ids: string[]): Promise<void> {
  const body = {
    ids: ids.length > 0 ? ids : undefined,
    reason: option("--reason", parkReasonSchema.optional(), options.reason),
  };
  const api = connect(options);
  const totals = await withProgress("Replaying", (update) =>
    replayAll(api, body, (soFar) => update(`Counted ${pluralize(soFar.counted, "event")}`)),
  );
  if (options.json) printJson(totals);
  else print(await describeReplay(api, totals));
}

export async function discard(options: Selection, ids: string[]): Promise<void> {
  const reason = option("--reason", parkReasonSchema.optional(), options.reason);
  if (ids.length > 0 === (reason !== undefined))
    throw new WrongUsage("Name the rows to discard, or give --reason, but not both.");
  const api = connect(options);
  const discarded = await withProgress("Discarding", async () => {
    // A wrong id must stop the command before anything is deleted.
    await pMap(ids, (id) => api.call("showParked", { params: { id } }), { concurrency: 16 });
    const rows = reason ? await allItems(api.pages("listParked")) : [];
    const chosen = new Set([...ids, ...rows.filter((row) => row.reason === reason).map((row) => row.id)]);
    return pMap(chosen, async (id) => (await api.call("discard", { params: { id } })).id, { concurrency: 16 });
  });
  show(options, { discarded }, () => print(`Discarded ${pluralize(discarded.length, "row")}.`));
}
