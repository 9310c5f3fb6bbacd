import { firstItems } from "../../base/collections.ts";
import { DAY_MS, iso, isoOrNull, SECOND_MS } from "../../base/time.ts";
import type { Receiver } from "../../contract/receivers.ts";
import type { Queue, Status } from "../../contract/status.ts";
import type { Broker } from "../../receivers/broker.ts";
import { dueEntries, firstDue } from "../../store/delivery/due.ts";
import { isPaused, unsentChanges } from "../../store/delivery/outbox.ts";
import { readQueues, saveQueues } from "../../store/delivery/queues.ts";
import type { Core } from "../core.ts";
import { listParked } from "../parked.ts";
import { listWebhooks, stalledSince } from "../webhooks/endpoints.ts";

/** Nothing is counted past this number, so that reading the status costs no more during an outage. */
const MOST_COUNTED = 1000;
const RENEWAL_NOTICE_MS = 7 * DAY_MS;
/**
 * A quota counts as newly ending for this long after it comes within the notice time, so that several sweeps see it.
 */
const NEWLY_ENDING_MS = 300 * SECOND_MS;

export async function readStatus(core: Core): Promise<Status> {
  const { db } = core;
  const now = core.clock.now();
  const deliveryTo = async (receiver: Receiver): Promise<Status["delivery"]["tms"]> => {
    const unsent = await firstItems(unsentChanges(db, receiver, MOST_COUNTED), MOST_COUNTED);
    const undelivered = { count: unsent.length, more: unsent.length === MOST_COUNTED };
    return { paused: await isPaused(db, receiver), undelivered, oldest: isoOrNull(unsent[0]?.since) };
  };
  const uncovered = dueEntries(db, "uncovered", { from: now, until: now + RENEWAL_NOTICE_MS, pageSize: MOST_COUNTED });
  const [seen, parked, tms, middleware, webhooks, webhooksStalledSince, overdue, ending] = await Promise.all([
    readQueues(db),
    listParked(core),
    deliveryTo("tms"),
    deliveryTo("middleware"),
    listWebhooks(core),
    stalledSince(core),
    firstDue(db, { until: now }),
    firstItems(uncovered, MOST_COUNTED),
  ]);
  return {
    queues: seen ?? null,
    parked: { count: parked.items.length, more: parked.next !== null },
    delivery: { tms, middleware },
    webhooks,
    webhooksStalledSince,
    overdueSince: isoOrNull(overdue),
    endingSoon: ending.map(({ license, dueAt }) => ({ license, at: iso(dueAt) })),
  };
}

/**
 * Emits the metrics that alarms watch. They include the queues' depths, since Amazon MQ has no metrics for single
 * queues.
 */
export async function watch(
  core: Core,
  broker: Broker,
  names: { usage: string; tms: string | undefined },
): Promise<void> {
  const { metric, clock, db } = core;
  const { parked, delivery, webhooks, webhooksStalledSince, endingSoon } = await readStatus(core);
  const ageSeconds = (since: string | null): number =>
    since ? Math.max(0, clock.now() - Date.parse(since)) / SECOND_MS : 0;
  // The first page can be empty while later ones have rows. Reporting 0 then would clear the alarm.
  metric("ParkedRows", Math.max(parked.count, Number(parked.more)));
  metric("QuotasEndingSoon", endingSoon.length);
  const isNew = ({ at }: { at: string }): boolean => Date.parse(at) > clock.now() + RENEWAL_NOTICE_MS - NEWLY_ENDING_MS;
  metric("QuotasNewlyEnding", endingSoon.filter(isNew).length);
  if (names.tms) metric("TmsOldestUndeliveredSeconds", ageSeconds(delivery.tms.oldest));
  metric("MiddlewareOldestUndeliveredSeconds", ageSeconds(delivery.middleware.oldest));
  const webhookAges = [webhooksStalledSince, ...webhooks.map(({ oldest }) => oldest)].map(ageSeconds);
  metric("WebhookOldestUndeliveredSeconds", Math.max(...webhookAges));
  const inspect = async (name: string): Promise<Queue> => ({ name, ...(await broker.inspect(name)) });
  const [usage, tms] = await Promise.all([inspect(names.usage), names.tms ? inspect(names.tms) : undefined]);
  metric("UsageQueueDepth", usage.messages);
  metric("UsageQueueConsumers", usage.consumers);
  if (tms) {
    metric("TmsQueueDepth", tms.messages);
    metric("TmsQueueConsumers", tms.consumers);
  }
  await saveQueues(db, { at: iso(clock.now()), usage, tms });
}
