import { isDeepStrictEqual } from "node:util";
import { METRIC_NAMESPACE, type MetricName } from "../lib/platform/telemetry.ts";
import { deployedName, ref, STACK_NAME } from "./cloudformation.ts";
import { deployedFunctions, type Features, type FunctionName, hasConsole } from "./functions.ts";

export interface Metric {
  namespace: string;
  name: string;
  dimensions: Record<string, string | object>;
  statistic: "Sum" | "Maximum" | "Minimum";
}

/** CloudWatch's metric math, over metrics that the expression names by their keys. */
export interface Formula {
  expression: string;
  metrics: Record<string, Metric>;
}

export function ours(name: MetricName, statistic: Metric["statistic"]): Metric {
  return { namespace: METRIC_NAMESPACE, name, dimensions: { service: STACK_NAME }, statistic };
}

export function ofFunction(name: FunctionName, metric: string, statistic: Metric["statistic"]): Metric {
  return { namespace: "AWS/Lambda", name: metric, dimensions: { FunctionName: deployedName(name) }, statistic };
}

export function metricsIn(watched: Metric | Formula): Metric[] {
  return "expression" in watched ? Object.values(watched.metrics) : [watched];
}

/** Whether a deployment with these features emits the metric. */
export function isEmitted({ name, dimensions: { FunctionName, ApiId } }: Metric, features: Features): boolean {
  if (isDeepStrictEqual(ApiId, ref("ConsoleApi"))) return hasConsole(features);
  if (FunctionName) return deployedFunctions(features).some((each) => deployedName(each) === FunctionName);
  return features.hasTms || !(name.startsWith("Tms") || name === "RevocationsCrossed");
}

/** The highest `level` of a period in which no batch finished. */
export function withNoBatch(level: MetricName, batches: MetricName): Formula {
  return {
    expression: "IF(FILL(batches, 0) == 0, highest, 0)",
    metrics: { highest: ours(level, "Maximum"), batches: ours(batches, "Sum") },
  };
}

/** A share of fewer events than this says nothing. */
const FEWEST_EVENTS = 10;

function percentage(part: string, whole: string): string {
  return `IF(${whole} >= ${FEWEST_EVENTS}, 100 * ${part} / ${whole}, 0)`;
}

export function percentOfCounted(part: MetricName): Formula {
  return {
    expression: percentage("part", "counted"),
    metrics: { part: ours(part, "Sum"), counted: ours("EventsCounted", "Sum") },
  };
}

export const PERCENT_REPEATED: Formula = {
  expression: percentage("repeated", "(repeated + counted)"),
  metrics: { repeated: ours("EventsRepeated", "Sum"), counted: ours("EventsCounted", "Sum") },
};
