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
} as const;

export type MetricName = keyof typeof METRICS;
