import { stackResources } from "../../infra/stack.ts";

// CloudWatch's part, played on the template itself, so that a slip in any property shows.

export const MINUTE = 60_000;
/** A datapoint cannot be queried at once. */
const INGESTION_MS = 30_000;

export const TEMPLATE_ALARMS = Object.values(stackResources({ hasTms: true, hasLinks: true }).Resources)
  .filter(({ Type }) => Type === "AWS::CloudWatch::Alarm")
  .map(({ Properties }) => ({ ...Properties, name: Properties.AlarmName.replace(/^.*\}-/, "") }));

/** An alarm on one metric is the simplest case of metric math. */
function queriesOf({ Metrics, Namespace, MetricName, Dimensions, Period, Statistic }) {
  const Metric = { Namespace, MetricName, Dimensions };
  return Metrics ?? [{ Id: "only", MetricStat: { Metric, Period, Stat: Statistic } }];
}

const periodOf = (alarm) => queriesOf(alarm).find((query) => query.MetricStat).MetricStat.Period * 1000;

const STATISTICS = {
  Sum: (values) => values.reduce((sum, value) => sum + value),
  Maximum: (values) => Math.max(...values),
  Minimum: (values) => Math.min(...values),
};

const COMPARISONS = {
  GreaterThanThreshold: (value, threshold) => value > threshold,
  LessThanThreshold: (value, threshold) => value < threshold,
};

const seriesId = (namespace, name, dimensions) => JSON.stringify([namespace, name, Object.entries(dimensions).sort()]);

/** What we use of metric math is also JavaScript. A missing value is NaN, so an expression must FILL it itself. */
function calculate(expression, values) {
  const IF = (condition, whenTrue, whenFalse) => (condition ? whenTrue : whenFalse);
  const FILL = (value, filler) => (Number.isNaN(value) ? filler : value);
  const scope = { ...values, IF, FILL };
  return new Function(...Object.keys(scope), `return ${expression}`)(...Object.values(scope));
}

export class CloudWatch {
  private readonly series = new Map();

  /** `at` is the datapoint's stamp, and `sentAt` when it leaves for CloudWatch. */
  put(namespace, name, dimensions, value, at, sentAt = at) {
    const id = seriesId(namespace, name, dimensions);
    this.series.set(id, [...(this.series.get(id) ?? []), { value, at, knownAt: sentAt + INGESTION_MS }]);
  }

  /** Takes a log line in the embedded metric format. */
  putEmbedded(line, at) {
    const record = JSON.parse(line);
    for (const { Namespace, Dimensions, Metrics } of record._aws.CloudWatchMetrics) {
      for (const names of Dimensions) {
        const dimensions = Object.fromEntries(names.map((name) => [name, record[name]]));
        for (const { Name } of Metrics) this.put(Namespace, Name, dimensions, record[Name], at);
      }
    }
  }

  /**
   * The alarms that are on at `now`. Where data is missing CloudWatch looks further back, and does not say how far,
   * so `lookBack` is the number of extra periods.
   */
  firing(now, lookBack) {
    return TEMPLATE_ALARMS.filter((alarm) => {
      const { EvaluationPeriods, DatapointsToAlarm, ComparisonOperator, Threshold, TreatMissingData } = alarm;
      const periods = Array.from({ length: EvaluationPeriods + lookBack }, (_, age) => now - age * periodOf(alarm));
      const values = periods.map((end) => this.valueOf(alarm, end, now));
      const known = values.filter(Number.isFinite).slice(0, EvaluationPeriods);
      const breaching = known.filter((value) => COMPARISONS[ComparisonOperator](value, Threshold)).length;
      const missing = EvaluationPeriods - known.length;
      return breaching + { breaching: missing, notBreaching: 0 }[TreatMissingData] >= DatapointsToAlarm;
    }).map(({ name }) => name);
  }

  private valueOf(alarm, end, now) {
    const queries = queriesOf(alarm);
    const values = {};
    for (const { Id, MetricStat, Expression } of queries)
      values[Id] = MetricStat ? this.statistic(MetricStat, end, now) : calculate(Expression, values);
    const [watched, ...others] = queries.filter(({ ReturnData }) => ReturnData !== false);
    if (others.length > 0) throw new Error(`${alarm.name} must return exactly one series.`);
    return values[watched.Id];
  }

  private statistic({ Metric, Period, Stat }, end, now) {
    const dimensions = Object.fromEntries(Metric.Dimensions.map(({ Name, Value }) => [Name, Value]));
    const values = (this.series.get(seriesId(Metric.Namespace, Metric.MetricName, dimensions)) ?? [])
      .filter(({ at, knownAt }) => at >= end - Period * 1000 && at < end && knownAt <= now)
      .map(({ value }) => value);
    return values.length > 0 ? STATISTICS[Stat](values) : Number.NaN;
  }
}
