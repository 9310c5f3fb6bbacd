import { logicalId, parameter, type Resources, ref, STACK_NAME, tableId } from "./cloudformation.ts";
import { FUNCTION_NAMES, FUNCTIONS } from "./functions.ts";
import {
  type Formula,
  type Metric,
  ofFunction,
  ours,
  PERCENT_REPEATED,
  percentOfCounted,
  withNoBatch,
} from "./metrics.ts";
import { TABLES } from "./tables.ts";

/** An alarm fires when `bad` of the last `of` periods are past its threshold. */
interface Terms {
  above?: number;
  below?: number;
  bad: number;
  of: number;
  periodSeconds?: number;
  silenceIsBad?: true;
}

export interface Alarm extends Terms {
  name: string;
  /** The heading in docs/runbook.md. */
  runbook: string;
  watches: Metric | Formula;
}

function alarm(runbook: string, detail: string, watches: Alarm["watches"], terms: Terms): Alarm {
  return { name: detail ? `${runbook}-${detail}` : runbook, runbook, watches, ...terms };
}

// Each has periods to spare, because the newest may not have reached CloudWatch yet.
const once = { above: 0, bad: 1, of: 5 };
// A transient fault fails one batch, which then succeeds. That wakes nobody.
const twice = { above: 0, bad: 2, of: 5 };
const lasting = { above: 0, bad: 3, of: 5 };
const forFiveMinutes = { bad: 5, of: 7 };
const forAnHour = { above: 0, bad: 12, of: 13, periodSeconds: 300 };
const thriceInThreeHours = { above: 0, bad: 3, of: 12, periodSeconds: 900 };
const mostEvents = { above: 50, bad: 2, of: 3, periodSeconds: 300 };

/**
 * Lambda stamps an invocation's metrics with its start, and a queue has one invocation at a time. So its timeouts are
 * too few and too old for the alarm on errors, and this one looks back further than a timeout.
 */
function timeouts(name: "ingest" | "tmsCallback"): Alarm {
  const { timeoutSeconds } = FUNCTIONS[name];
  const terms = { above: (timeoutSeconds - 1) * 1000, bad: 1, of: Math.ceil(timeoutSeconds / 60) + once.of };
  return alarm("timeouts", name, ofFunction(name, "Duration", "Maximum"), terms);
}

function throttling(part: string, dimensions: Metric["dimensions"]): Alarm[] {
  return ["Read", "Write"].map((kind) => {
    const metric: Metric = { namespace: "AWS/DynamoDB", name: `${kind}ThrottleEvents`, dimensions, statistic: "Sum" };
    return alarm("throttling", `${part}-${kind.toLowerCase()}s`, metric, lasting);
  });
}

function throttlingOfTable(table: keyof typeof TABLES): Alarm[] {
  const TableName = ref(tableId(table));
  const ofIndexes = (TABLES[table].GlobalSecondaryIndexes ?? []).flatMap(({ IndexName = "" }) =>
    throttling(`${IndexName}-index`, { TableName, GlobalSecondaryIndexName: IndexName }),
  );
  return [...throttling(table, { TableName }), ...ofIndexes];
}

function apiErrors(api: "HttpApi" | "ConsoleApi"): Metric {
  return { namespace: "AWS/ApiGateway", name: "5xx", dimensions: { ApiId: ref(api) }, statistic: "Sum" };
}

export const ALARMS: Alarm[] = [
  ...FUNCTION_NAMES.map((name) => alarm("function-errors", name, ofFunction(name, "Errors", "Sum"), twice)),
  ...FUNCTION_NAMES.map((name) => alarm("function-throttles", name, ofFunction(name, "Throttles", "Sum"), lasting)),
  timeouts("ingest"),
  timeouts("tmsCallback"),
  alarm("license-failures", "", ours("LicenseFailures", "Sum"), twice),
  alarm("stalled", "usage", withNoBatch("UsageQueueDepth", "BatchesFinished"), { above: 0, ...forFiveMinutes }),
  alarm("stalled", "tms", withNoBatch("TmsQueueDepth", "TmsBatchesFinished"), { above: 0, ...forFiveMinutes }),
  alarm("backlog", "usage", ours("UsageQueueDepth", "Maximum"), { above: 10_000, ...forFiveMinutes }),
  alarm("backlog", "tms", ours("TmsQueueDepth", "Maximum"), { above: 1000, ...forFiveMinutes }),
  alarm("event-lag", "", ours("EventLagSeconds", "Maximum"), { above: 120, ...forFiveMinutes }),
  alarm("no-consumer", "usage", ours("UsageQueueConsumers", "Minimum"), { below: 1, ...forFiveMinutes }),
  alarm("no-consumer", "tms", ours("TmsQueueConsumers", "Minimum"), { below: 1, ...forFiveMinutes }),
  // AMQP cannot list a queue's bindings, so a lost one shows only as silence. TMS should report each change of ours.
  alarm("unbound", "usage", withNoBatch("UsageQueueConsumers", "BatchesFinished"), forAnHour),
  alarm("unbound", "tms", withNoBatch("TmsDelivered", "TmsBatchesFinished"), thriceInThreeHours),
  alarm("mostly-repeats", "", PERCENT_REPEATED, mostEvents),
  alarm("unlimited-events", "missing-field", percentOfCounted("EventsMissingField"), mostEvents),
  alarm("unlimited-events", "no-amount", percentOfCounted("EventsWithoutAmount"), mostEvents),
  alarm("unlimited-events", "too-late", percentOfCounted("EventsTooLate"), mostEvents),
  alarm("unlimited-license", "", ours("UnlimitedLicenses", "Maximum"), { ...once, of: 12, periodSeconds: 300 }),
  // An alarm notifies only when its state changes, so rows that stay parked must not hide new ones.
  alarm("parked-rows", "new", ours("EventsParked", "Sum"), once),
  alarm("parked-rows", "waiting", ours("ParkedRows", "Maximum"), once),
  alarm("sweep-missed", "", ours("SweepRuns", "Sum"), {
    below: 1,
    bad: 1,
    of: 1,
    periodSeconds: 300,
    silenceIsBad: true,
  }),
  alarm("sweep-overdue", "", ours("SweepOverdueSeconds", "Maximum"), { ...twice, above: 120 }),
  ...(["deliverTms", "deliverMiddleware"] as const).map((name) =>
    alarm("stream-age", name, ofFunction(name, "IteratorAge", "Maximum"), { ...lasting, above: 60_000 }),
  ),
  alarm("undelivered", "tms", ours("TmsOldestUndeliveredSeconds", "Maximum"), { ...twice, above: 180 }),
  alarm("undelivered", "middleware", ours("MiddlewareOldestUndeliveredSeconds", "Maximum"), { ...twice, above: 180 }),
  alarm("webhook-failing", "", ours("WebhookOldestUndeliveredSeconds", "Maximum"), { ...twice, above: 900 }),
  ...throttlingOfTable("ledger"),
  ...throttlingOfTable("blocks"),
  alarm("api-errors", "", apiErrors("HttpApi"), twice),
  alarm("api-errors", "console", apiErrors("ConsoleApi"), twice),
  alarm("quota-ending", "", ours("QuotasEndingSoon", "Maximum"), once),
  alarm("quota-ending", "new", ours("QuotasNewlyEnding", "Maximum"), once),
  alarm("revocation-crossed", "", ours("RevocationsCrossed", "Sum"), once),
];

function identify({ namespace, name, dimensions }: Metric): object {
  const Dimensions = Object.entries(dimensions).map(([Name, Value]) => ({ Name, Value }));
  return { Namespace: namespace, MetricName: name, Dimensions };
}

function watchedProperties(watches: Alarm["watches"], Period: number): object {
  if (!("expression" in watches)) return { ...identify(watches), Statistic: watches.statistic, Period };
  const inputs = Object.entries(watches.metrics).map(([Id, metric]) => ({
    Id,
    MetricStat: { Metric: identify(metric), Stat: metric.statistic, Period },
    ReturnData: false,
  }));
  return { Metrics: [...inputs, { Id: "result", Expression: watches.expression, ReturnData: true }] };
}

export function alarmResource(alarm: Alarm): Resources {
  const { name, runbook, watches, above, below, bad, of, periodSeconds = 60, silenceIsBad } = alarm;
  const Properties = {
    AlarmName: `${STACK_NAME}-${name}`,
    AlarmDescription: `Runbook: ${parameter("runbookUrl")}#${runbook}`,
    ...watchedProperties(watches, periodSeconds),
    DatapointsToAlarm: bad,
    EvaluationPeriods: of,
    ComparisonOperator: above === undefined ? "LessThanThreshold" : "GreaterThanThreshold",
    Threshold: above ?? below,
    TreatMissingData: silenceIsBad ? "breaching" : "notBreaching",
    AlarmActions: [ref("AlarmTopic")],
  };
  return { [`${logicalId(name)}Alarm`]: { Type: "AWS::CloudWatch::Alarm", Properties } };
}
