import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { onTestFinished, vi } from "vitest";
import { parse } from "yaml";
import { FUNCTIONS } from "../../infra/functions.ts";
import { SWEEP_TASKS } from "../../lib/handlers/sweep.ts";
import { createStack } from "../../lib/local/stack.ts";
import { recordsFor } from "../../lib/local/triggers.ts";
import { cloudWatchTelemetry } from "../../lib/platform/telemetry.ts";
import { endpoint } from "../support/dynamo.ts";
import { messages, NOW } from "../support/samples.ts";
import { intercept } from "../support/wire.ts";
import { CloudWatch, MINUTE } from "./cloudwatch.ts";

const { provider } = parse(readFileSync("serverless.yml", "utf8"), { logLevel: "silent" });
/** The framework's name for a function. Like the template's own, its variables are left unresolved. */
const functionName = (name) => `\${self:service}-\${sls:stage}-${name}`;
/** The sweep here does each minute's work at once, but AWS hears of it as late as of a real run. */
const SWEEP_LASTS_MS = 65_000;

/** The deployed telemetry, with what it prints going to `cloudWatch`. */
function telemetryInto(cloudWatch, clock) {
  vi.stubEnv("POWERTOOLS_SERVICE_NAME", provider.environment.POWERTOOLS_SERVICE_NAME);
  const { metric, flush } = cloudWatchTelemetry();
  vi.unstubAllEnvs();
  return {
    metric,
    flush() {
      const printing = vi.spyOn(process.stdout, "write").mockImplementation(() => true);
      flush();
      const lines = printing.mock.calls.map(([line]) => String(line));
      printing.mockRestore();
      for (const line of lines) cloudWatch.putEmbedded(line, clock.now());
    },
  };
}

/** The real handlers, a minute at a time, with us as Lambda, the broker and TMS. A test breaks things in `faults`. */
export async function deployment(...licenses) {
  let now = NOW;
  const clock = { now: () => now, sleep: async () => undefined };
  const cloudWatch = new CloudWatch();
  /** A function may be `disabled`, `throttled`, `crashing`, `hanging`, `denied` its tables, or `ignored` by its mapping. */
  const faults = {
    functions: {},
    tmsRefuses: false,
    reportsLost: false,
    nothingBound: false,
    brokerDown: false,
    streamLagMs: 0,
  };
  const queues = { ingest: [], tmsCallback: [] };
  const busyUntil = {};

  async function send(token, status) {
    if (faults.tmsRefuses) return { outcome: "refused", message: "TMS answered 401" };
    if (!faults.reportsLost) queues.tmsCallback.push({ uuid: token, status, reason: "Quota" });
    return { outcome: "applied" };
  }
  async function inspect(queue) {
    if (faults.brokerDown) throw new Error("connect ECONNREFUSED");
    const name = queue.endsWith(".usage") ? "ingest" : "tmsCallback";
    const fault = faults.functions[name];
    // The broker does not count the messages that a consumer holds.
    const held = fault === "hanging" ? FUNCTIONS[name].batchSize : 0;
    return { messages: Math.max(0, queues[name].length - held), consumers: fault === "disabled" ? 0 : 1 };
  }
  const publish = async (all) => all.map(() => (faults.nothingBound ? "no queue is bound" : undefined));
  const denied = Object.assign(new Error("Not authorized"), { name: "AccessDeniedException" });
  const stack = await createStack({
    endpoint,
    environment: { STAGE: randomUUID(), LOG_LEVEL: "SILENT" },
    clock,
    tms: { timeoutMs: 5000, open: async () => send },
    broker: { publish, inspect },
    adapt: (name, platform) => ({
      ...platform,
      telemetry: { ...platform.telemetry, ...telemetryInto(cloudWatch, clock) },
      dynamo: intercept(platform.dynamo, (_, call) =>
        faults.functions[name] === "denied" ? Promise.reject(denied) : call(),
      ),
    }),
  });
  onTestFinished(stack.close);

  /** True if the invocation succeeded. Lambda stamps its metrics with the start, and sends them at the end. */
  async function invoke(name, handler, more = {}) {
    const fault = faults.functions[name];
    if (["disabled", "ignored"].includes(fault) || busyUntil[name] > now) return false;
    const emit = (metrics, lastsMs) => {
      for (const [metric, value] of Object.entries(metrics))
        cloudWatch.put("AWS/Lambda", metric, { FunctionName: functionName(name) }, value, now, now + lastsMs);
    };
    if (fault === "throttled") {
      emit({ Throttles: 1 }, 0);
      return false;
    }
    const usualMs = name === "sweep" ? SWEEP_LASTS_MS : 200;
    // Middy gives up a few milliseconds before Lambda would.
    const Duration = fault === "hanging" ? FUNCTIONS[name].timeoutSeconds * 1000 - 5 : usualMs;
    if (name in queues && fault === "hanging") busyUntil[name] = now + Duration;
    const runs = fault !== "hanging" && fault !== "crashing";
    const succeeded = runs && (await Promise.allSettled([handler()]))[0].status === "fulfilled";
    emit({ Errors: succeeded ? 0 : 1, Throttles: 0, Duration, ...more }, Duration);
    return succeeded;
  }

  async function consume(name) {
    const batch = queues[name].slice(0, FUNCTIONS[name].batchSize);
    if (batch.length > 0 && (await invoke(name, () => stack[name](messages(batch)))))
      queues[name].splice(0, batch.length);
  }

  const stream = stack.openStream();
  const unread = [];
  async function followStream() {
    unread.push({ at: now, records: await stream.read(1000) });
    while (unread[0]?.at <= now - faults.streamLagMs) {
      const { at, records } = unread.shift();
      for (const [receiver, name] of Object.entries({ tms: "deliverTms", middleware: "deliverMiddleware" })) {
        const own = recordsFor(receiver, records);
        if (own.length > 0) await invoke(name, () => stack.deliver(receiver, own), { IteratorAge: now - at + 300 });
      }
    }
  }

  /** Sends a request to each of the two APIs. */
  async function request(path) {
    const apis = [
      ["api", "HttpApi", () => stack.fetch(new Request(`http://127.0.0.1${path}`))],
      ["console", "ConsoleApi", () => stack.visit(new Request("http://127.0.0.1/console/usage"))],
    ];
    for (const [name, Ref, send] of apis) {
      let status = 500;
      await invoke(name, async () => {
        ({ status } = await send());
      });
      cloudWatch.put("AWS/ApiGateway", "5xx", { ApiId: { Ref } }, status >= 500 ? 1 : 0, now);
    }
  }

  /** Returns the alarms that fired however far CloudWatch looks back, and those that may have. */
  async function run(minutes, eachMinute = () => undefined) {
    const [near, far] = [new Set(), new Set()];
    for (let minute = 0; minute < minutes; minute++) {
      now += 40_000;
      await eachMinute(minute);
      // The sweep sees the minute's messages while they still wait.
      await invoke("sweep", () => stack.sweep([...SWEEP_TASKS]));
      await consume("ingest");
      await followStream();
      await consume("tmsCallback");
      await invoke("webhooks", stack.sendWebhooks);
      now += MINUTE - 40_000;
      for (const name of cloudWatch.firing(now, 0)) near.add(name);
      for (const name of cloudWatch.firing(now, 2)) far.add(name);
    }
    return { surely: [...near].filter((name) => far.has(name)), possibly: [...new Set([...near, ...far])] };
  }

  const put = (body) => stack.api.call("putLicense", { params: { id: body.id }, body });
  for (const license of licenses) await put(license);
  // A new stack's `sweep-missed` is on until CloudWatch has heard of a run.
  await run(2);
  return { stack, cloudWatch, faults, queues, now: clock.now, put, request, run };
}
