import type { MetricName } from "../lib/platform/telemetry.ts";
import { ALARMS } from "./alarms.ts";
import { type Resource, STACK_NAME, variable } from "./cloudformation.ts";
import { type Features, FUNCTION_NAMES } from "./functions.ts";
import { isEmitted, type Metric, metricsIn, ofFunction, ours } from "./metrics.ts";

const sums = (...names: MetricName[]): Metric[] => names.map((name) => ours(name, "Sum"));
const watchedBy = (...entries: string[]): Metric[] =>
  ALARMS.filter(({ runbook }) => entries.includes(runbook)).flatMap(({ watches }) => metricsIn(watches));

export const GRAPHS: Record<string, Metric[]> = {
  "Events a minute": sums("EventsCounted", "EventsRepeated", "EventsParked", "UnusableMeterFields"),
  "Events that a limit misses": sums("EventsCounted", "EventsMissingField", "EventsWithoutAmount", "EventsTooLate"),
  "Batches a minute": sums("BatchesFinished", "TmsBatchesFinished"),
  "Messages waiting": watchedBy("backlog"),
  "Seconds behind": watchedBy("event-lag", "sweep-overdue", "undelivered", "webhook-failing"),
  "Blocks a minute": sums("BlocksRaised", "BlocksLifted"),
  "Reservations a minute": sums("ReservationsMade", "ReservationsEnded", "ReservationsRefused"),
  "TMS a minute": sums("TmsDelivered", "TmsFailures", "TmsNotFound", "TmsReports", "RevocationsCrossed"),
  "Middleware a minute": sums("MiddlewareDelivered", "MiddlewareFailures"),
  "Webhooks a minute": sums("WebhooksDelivered", "WebhookFailures", "WebhooksExpired"),
  Errors: watchedBy("function-errors", "license-failures", "api-errors"),
  "Longest invocation": FUNCTION_NAMES.map((name) => ofFunction(name, "Duration", "Maximum")),
  "Stream age": watchedBy("stream-age"),
  "Throttled by Lambda": watchedBy("function-throttles"),
  "Throttled by DynamoDB": watchedBy("throttling"),
  "Waiting for a person": [ours("ParkedRows", "Maximum"), ...watchedBy("quota-ending", "unlimited-license")],
  "Sweeps a minute": watchedBy("sweep-missed"),
  "Queue consumers": watchedBy("no-consumer"),
};

export function dashboard(features: Features): Resource {
  const row = ({ namespace, name, dimensions, statistic }: Metric): unknown[] => [
    namespace,
    name,
    ...Object.entries(dimensions).flat(),
    { stat: statistic },
  ];
  const graphs = Object.entries(GRAPHS)
    .map(([title, all]) => ({ title, metrics: all.filter((metric) => isEmitted(metric, features)) }))
    .filter(({ metrics }) => metrics.length > 0);
  const widgets = graphs.map(({ title, metrics }) => ({
    type: "metric",
    width: 8,
    height: 6,
    properties: { title, region: variable("AWS::Region"), period: 60, metrics: metrics.map(row) },
  }));
  // The body is text, in which a reference is written for Fn::Sub.
  const body = JSON.stringify({ widgets }).replace(/\{"Ref":"(\w+)"\}/g, (_, name: string) => `"${variable(name)}"`);
  return {
    Type: "AWS::CloudWatch::Dashboard",
    Properties: { DashboardName: STACK_NAME, DashboardBody: { "Fn::Sub": body } },
  };
}
