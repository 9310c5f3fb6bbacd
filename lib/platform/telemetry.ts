import { Logger } from "@aws-lambda-powertools/logger";
import { Metrics } from "@aws-lambda-powertools/metrics";

export const METRIC_NAMESPACE = "QuotaFromQueue";

/** Every metric that the code emits, with its unit. Their one dimension is `service`. */
export const METRICS = {
  BatchesFinished: "Count",
  EventsMissingField: "Count",
  EventsWithoutAmount: "Count",
  EventsTooLate: "Count",
  UnlimitedLicenses: "Count",
  EventsCounted: "Count",
  EventsRepeated: "Count",
  EventsParked: "Count",
  EventLagSeconds: "Seconds",
  UnusableMeterFields: "Count",
  BlocksRaised: "Count",
  BlocksLifted: "Count",
  ReservationsMade: "Count",
  ReservationsRefused: "Count",
  ReservationsEnded: "Count",
  LicenseFailures: "Count",
  SweepRuns: "Count",
  SweepOverdueSeconds: "Seconds",
  QuotasEndingSoon: "Count",
  QuotasNewlyEnding: "Count",
  ParkedRows: "Count",
  UsageQueueDepth: "Count",
  UsageQueueConsumers: "Count",
  TmsQueueDepth: "Count",
  TmsQueueConsumers: "Count",
  TmsDelivered: "Count",
  TmsFailures: "Count",
  TmsNotFound: "Count",
  TmsBatchesFinished: "Count",
  TmsReports: "Count",
  TmsOldestUndeliveredSeconds: "Seconds",
  RevocationsCrossed: "Count",
  MiddlewareDelivered: "Count",
  MiddlewareFailures: "Count",
  MiddlewareOldestUndeliveredSeconds: "Seconds",
  WebhooksDelivered: "Count",
  WebhookFailures: "Count",
  WebhooksExpired: "Count",
  WebhookOldestUndeliveredSeconds: "Seconds",
} as const;

export type MetricName = keyof typeof METRICS;

export interface Telemetry {
  log: Logger;
  metric(name: MetricName, value: number): void;
  /** Emits the metrics recorded so far, stamped with the present time. Every invocation ends by calling it. */
  flush(): void;
}

/** Logs, and metrics in CloudWatch's embedded format. Counts are summed, so an invocation emits each once. */
export function cloudWatchTelemetry(): Telemetry {
  const metrics = new Metrics({ namespace: METRIC_NAMESPACE });
  const values = new Map<MetricName, number>();
  return {
    log: new Logger(),
    metric(name, value) {
      const before = values.get(name) ?? 0;
      values.set(name, METRICS[name] === "Count" ? before + value : Math.max(before, value));
    },
    flush() {
      for (const [name, value] of values) metrics.addMetric(name, METRICS[name], value);
      if (values.size > 0) metrics.publishStoredMetrics();
      values.clear();
    },
  };
}
