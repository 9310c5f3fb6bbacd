import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../../base/clock.ts";
import { iso, SECOND_MS } from "../../base/time.ts";
import { type ApiClient, ApiError } from "../../contract/client.ts";
import type { Explanation, TokenState } from "../../contract/explanation.ts";
import { RECEIVERS, type Receiver } from "../../contract/receivers.ts";
import type { TokenStatus } from "../../model/blocks/tms.ts";
import { formatTime } from "../../present/words.ts";
import { withChannel } from "../../receivers/broker.ts";
import { type Destination, describeQueue, Listener, onlyTo, publish } from "./broker.ts";
import { runStep, type Step, type StepResult, type Wait, waitFor } from "./steps.ts";

export interface CanaryOptions {
  api: ApiClient;
  amqpUrl: string;
  configExchange: string;
  /** The exchange that Proxy publishes to. If it is not given, the events go straight to our queue. */
  usageExchange?: Destination | undefined;
  /** How long each step may wait. */
  timeoutMs: number;
  clock: Clock;
}

/** The id of the canary's license, of its consumer and of its client. */
const CANARY = "quota-canary";
const CONSUMERS = [{ id: CANARY, clients: [CANARY] }];
const LIMIT = 10;
/** The length of the last manual block, which the canary waits for the sweep to lift. */
const LAST_BLOCK_MS = 5 * SECOND_MS;
/** The other manual blocks last this much longer than the timeout, so that none ends while a step waits. */
const SPARE_MS = 60 * SECOND_MS;
/** The sweep looks at the queues once a minute, so after this long it is taken to have stopped. */
const SWEEP_SILENCE_MS = 180 * SECOND_MS;

/** The likely causes when the Lambda function `name` does not take messages from its queue. */
const consumerCause = (name: string): string =>
  `With no consumer, the mapping of ${name} is disabled, or Lambda cannot log in to the broker or read a quorum queue: ` +
  `see its LastProcessingResult. With one, ${name} is failing or throttled: see its log.`;

const TMS_CAUSE =
  "A 401 or 403 is the key in TMS_SECRET_ARN, and no answer is TMS_URL or the subnets' route to it. " +
  "If no request has ended, see the logs of deliverTms and sweep.";

const UPDATE_CAUSE = "CONFIG_EXCHANGE here is not the stack's. If it is, see the log of deliverMiddleware.";

/**
 * The license stays between runs. Without its client, an event that is counted late would be parked, and if its
 * quota ended, it would be blocked and raise an alarm.
 */
async function putLicense(api: ApiClient, rules: object[]): Promise<void> {
  const quotas = [{ id: "always", from: "2020-01-01", until: "2200-01-01" }];
  await api.call("putLicense", { params: { id: CANARY }, body: { id: CANARY, quotas, consumers: CONSUMERS, rules } });
}

/** A customer's license that happens to have the canary's id must not be overwritten. */
async function refuseForeignLicense(api: ApiClient): Promise<void> {
  const stored = await api.call("getLicense", { params: { id: CANARY } }).catch((error) => {
    if (error instanceof ApiError && error.problem.code === "not-found") return undefined;
    throw error;
  });
  if (stored && !isDeepStrictEqual(stored.consumers, CONSUMERS))
    throw new Error(`License ${CANARY} has consumers that are not the canary's, so it was left alone.`);
}

/** Follows a made-up token from its events to its block and its lift, as far as the first step that fails. */
export async function* runCanary(options: CanaryOptions): AsyncGenerator<StepResult> {
  const { api, amqpUrl, configExchange, usageExchange, timeoutMs, clock } = options;
  const token = `${CANARY}-${randomUUID()}`;
  const call = { client: CANARY, tokenId: token };
  const tokenScope = { license: CANARY, token };
  // A block of one nexus goes to the middleware, and not to TMS.
  const nexusScope = { ...tokenScope, nexus: CANARY };
  const listener = new Listener(token);
  // Earlier steps set these for later ones.
  let paused: Receiver[] = [];
  let queues = { usage: "", tms: "" };
  let hasRule = false;
  let publishedAt = 0;
  let blockEndsAt = 0;

  const wait = <T>(what: Wait<T>): Promise<T> => waitFor(clock, timeoutMs, what);
  const readToken = async (): Promise<TokenState | null> => (await api.call("explain", { body: call })).token;

  async function readScope(nexus?: string): Promise<Explanation["scopes"][number] | undefined> {
    const { scopes } = await api.call("explain", { body: { ...call, nexus } });
    return scopes.find(({ scope }) => scope.token === token && scope.nexus === nexus);
  }

  /** Sets a manual block, and returns its end. A block with no end would stay for ever if the canary were killed. */
  async function blockFor(scope: object, ms: number): Promise<number> {
    const until = clock.now() + ms;
    await api.call("block", { body: { scope, note: "quota canary", until: iso(until) } });
    return until;
  }

  const updateStep = (change: "block" | "lift", timedFrom: () => number): Step => ({
    name: `config.update carries the ${change}`,
    needs: "middleware",
    run: () =>
      wait({
        poll: () => listener.received,
        until: (updates) => updates.some(({ block }) => (block ? "block" : "lift") === change),
        otherwise: () => `no config.update with the ${change} has come from ${configExchange}`,
      }),
    timedFrom,
    likelyCause: UPDATE_CAUSE,
  });

  const tmsStep = (status: TokenStatus, timedFrom: () => number): Step => ({
    name: `TMS is sent ${status}`,
    needs: "tms",
    isOfTms: true,
    async run() {
      const state = await wait({
        poll: readToken,
        until: (seen) => seen?.lastDelivery?.status === status,
        otherwise: (seen) => seen?.lastError?.message ?? "no request to TMS has ended",
      });
      return state?.lastDelivery?.found ? undefined : "TMS answered 404, as it may for a made-up token.";
    },
    timedFrom,
    likelyCause: TMS_CAUSE,
  });

  const unbound = usageExchange
    ? "With a consumer and nothing waiting, our queue is not bound to USAGE_EXCHANGE for USAGE_ROUTING_KEY: run `quota broker setup`. "
    : "";

  const steps: Step[] = [
    {
      name: "The API answers",
      async run() {
        const { delivery } = await api.call("status");
        paused = RECEIVERS.filter((receiver) => delivery[receiver].paused);
      },
      likelyCause: "QUOTA_URL or the AWS credentials are wrong. For a 5xx, see the log of api.",
    },
    {
      name: "The sweep sees the queues",
      async run() {
        const seen = await wait({
          poll: async () => (await api.call("status")).queues,
          until: (last) => last && clock.now() - Date.parse(last.at) < SWEEP_SILENCE_MS,
          otherwise: (last) => `the sweep has not seen the queues${last ? ` since ${formatTime(last.at)}` : ""}`,
        });
        // The names come from the stack and not from local settings, which could point at another stage's queues.
        if (seen) queues = { usage: seen.usage.name, tms: seen.tms?.name ?? "" };
      },
      likelyCause: "Its schedule is disabled, or it cannot reach the broker or the tables: see the log of sweep.",
    },
    {
      name: "This machine sees the queues",
      run: () =>
        withChannel(amqpUrl, async (channel) => {
          for (const queue of Object.values(queues).filter(Boolean)) await channel.checkQueue(queue);
        }),
      likelyCause: "AMQP_URL names another broker or vhost than the stack's, or its user lacks a permission.",
    },
    {
      name: "The canary's license is put",
      async run() {
        await refuseForeignLicense(api);
        await putLicense(api, [{ token, limits: [{ max: { aToken: LIMIT } }] }]);
        hasRule = true;
      },
      likelyCause: "The credentials lack the administrator's policy, or another license uses the canary's names.",
    },
    {
      name: "A block by hand is put",
      run: () => blockFor(nexusScope, timeoutMs + SPARE_MS),
      likelyCause: "The credentials lack the administrator's policy, or this machine's clock is slow.",
    },
    // This must come before the canary listens. Its own queue would make blocks look delivered with no middleware
    // there.
    {
      name: "A queue of the middleware takes it",
      needs: "middleware",
      run: () =>
        wait({
          poll: () => readScope(CANARY),
          until: (row) => row?.middleware === "told",
          otherwise: () => "the block is still undelivered",
        }),
      likelyCause:
        "No queue is bound to the config exchange for config.update, or the stack's user may not write there: see the log of deliverMiddleware.",
    },
    {
      name: "A DELETE with a body removes it",
      run: () => api.call("unblock", { body: { scope: nexusScope } }),
      likelyCause:
        "Something before the API drops the body of a DELETE, or leaves it out of the signature. `quota unblock` will fail too.",
    },
    {
      name: "This machine listens to the config exchange",
      needs: "middleware",
      run: () => listener.start(amqpUrl, configExchange),
      likelyCause: "CONFIG_EXCHANGE here is not the stack's, or the user of AMQP_URL lacks a permission.",
    },
    {
      name: "A TMS report is recorded",
      isOfTms: true,
      async run() {
        await publish(amqpUrl, onlyTo(queues.tms), [{ uuid: token, status: "ACTIVE", reason: "Quota" }]);
        await wait({
          poll: readToken,
          until: (state) => state?.reportedAt,
          otherwise: async () => `the report is not recorded, and ${await describeQueue(amqpUrl, queues.tms)}`,
        });
      },
      likelyCause: consumerCause("tmsCallback"),
    },
    {
      name: "Events are counted, each once",
      async run() {
        const event = (aToken: number): object => ({ ...call, uuid: randomUUID(), aToken });
        const first = event(1);
        publishedAt = clock.now();
        // The first event is sent twice, so the total equals the limit only if the repeat is dropped.
        await publish(amqpUrl, usageExchange ?? onlyTo(queues.usage), [first, first, event(LIMIT - 1)]);
        await wait({
          poll: async () => Number((await readScope())?.limits[0]?.used ?? 0),
          until: (used) => used === LIMIT,
          otherwise: async (used) =>
            `${used} of ${LIMIT} is counted, and ${await describeQueue(amqpUrl, queues.usage)}`,
        });
      },
      likelyCause: unbound + consumerCause("ingest"),
    },
    {
      name: "A check is refused",
      async run() {
        const { allowed } = await api.call("check", { body: call });
        if (allowed) throw new Error("The token is at its limit, and /v1/check allows it.");
      },
      timedFrom: () => publishedAt,
      likelyCause: "Another canary, or an apply, has changed the canary's license.",
    },
    updateStep("block", () => publishedAt),
    tmsStep("BLOCKED", () => publishedAt),
    {
      name: "The sweep lifts the block",
      async run() {
        // Removing the rule would lift the block at once. A manual block keeps it until a time, so the sweep must lift
        // it.
        await blockFor(tokenScope, timeoutMs + SPARE_MS);
        await putLicense(api, []);
        hasRule = false;
        blockEndsAt = await blockFor(tokenScope, LAST_BLOCK_MS);
        await clock.sleep(Math.max(0, blockEndsAt - clock.now()));
        await wait({
          poll: () => readScope(),
          until: (row) => !row?.block,
          otherwise: () => `the block that ended at ${formatTime(iso(blockEndsAt))} is not lifted`,
        });
      },
      timedFrom: () => blockEndsAt,
      likelyCause:
        "The sweep is failing or throttled: see its log. If `until` was refused, this machine's clock is slow.",
    },
    updateStep("lift", () => blockEndsAt),
    tmsStep("ACTIVE", () => blockEndsAt),
  ];

  try {
    for (const step of steps) {
      if (step.isOfTms && !queues.tms) continue;
      const result = await runStep(step, clock, paused);
      yield result;
      if (result.outcome === "failed") break;
    }
  } finally {
    await listener.stop();
  }
  if (!hasRule) return;
  const cleanUp: Step = {
    name: "The canary's rule is removed",
    run: () => putLicense(api, []),
    likelyCause: "The API has stopped answering. The rule binds only a made-up token, and the next run removes it.",
  };
  yield await runStep(cleanUp, clock, []);
}
