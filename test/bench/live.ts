import assert from "node:assert";
import { setTimeout } from "node:timers/promises";
import { connect as connectBroker } from "amqplib";
import { connect } from "../../lib/cli/connect.ts";
import { applyCatalog } from "../../lib/contract/apply.ts";
import { compileLicense } from "../../lib/model/catalog/license.ts";
import { LOCAL_BROKER, ownTopology } from "../support/broker.ts";
import { quotaDev } from "../support/cli.ts";
import { range } from "../support/random.ts";
import { acme, CENTURY, event, perToken } from "../support/samples.ts";
import { eventSource, licensesOf } from "./workloads.ts";

// These two run `quota dev` as a process of its own, on RabbitMQ.

async function live(endpoint: string, licenses, work) {
  const broker = await ownTopology(LOCAL_BROKER);
  const heard = await broker.listen();
  const dev = await quotaDev({ ...broker.env, AWS_ENDPOINT_URL_DYNAMODB: endpoint });
  try {
    const api = connect({ url: dev.url });
    await applyCatalog(api, licenses.map(compileLicense), { dryRun: false });
    return await work({ broker, heard, dev, api });
  } finally {
    await dev.stop();
    await broker.remove();
  }
}

async function until(isDone: () => unknown) {
  const giveUpAt = performance.now() + 600_000;
  while (!(await isDone())) {
    assert(performance.now() < giveUpAt, "gave up waiting");
    await setTimeout(100);
  }
}

const MIDDLEWARE = { name: "config.update", goalMs: 1000, listen: ({ heard }) => ({ heard }) };

/** `receiver.listen` gives `heard`, a list that fills with each block's `scope` and `heardAt`, and may give `close`. */
export const latency =
  (shape, receiver = MIDDLEWARE) =>
  (endpoint: string, seed: number) => {
    const [RATE, SECONDS, WARM_UP_SECONDS, ONE_IN] = [500, 40, 15, 50];
    const licenses = licensesOf(shape).map((license) => ({
      ...license,
      rules: license.rules.map((rule) => (rule.token && !rule.nexus ? perToken({ aToken: 1e10 }) : rule)),
    }));
    return live(endpoint, licenses, async (running) => {
      const { broker } = running;
      const { heard, close } = await receiver.listen(running);
      const connection = await connectBroker(broker.env.AMQP_URL, { noDelay: true });
      const channel = await connection.createChannel();
      const nextEvent = eventSource(shape, seed);
      const publishedAt = new Map();
      const start = performance.now();
      for (const n of range(RATE * (WARM_UP_SECONDS + SECONDS))) {
        const early = start + (n * 1000) / RATE - performance.now();
        if (early > 1) await setTimeout(early);
        const row = { ...JSON.parse(nextEvent()), ...(n % ONE_IN === 0 && { tokenId: `reaches-${n}`, aToken: 1e10 }) };
        if (n % ONE_IN === 0 && n >= RATE * WARM_UP_SECONDS) publishedAt.set(row.tokenId, performance.now());
        channel.publish(
          broker.topology.usage.exchange,
          broker.topology.usage.routingKey,
          Buffer.from(JSON.stringify(row)),
          { persistent: true },
        );
      }
      const delays = () =>
        [...publishedAt].map(([token, at]) => heard.find(({ scope }) => scope.token === token)?.heardAt - at);
      await until(() => delays().every(Number.isFinite));
      await connection.close();
      close?.();
      const sorted = delays().sort((a, b) => a - b);
      const at = (share) => sorted[Math.ceil(share * sorted.length) - 1].toFixed(0);
      return `event to ${receiver.name} at ${RATE} a second: p50 ${at(0.5)} ms, p99 ${at(0.99)} ms, of ${sorted.length} blocks (goal: p99 under ${receiver.goalMs})`;
    });
  };

export function renewal(endpoint: string) {
  const TOKENS = 10_000;
  const license = acme({ quotas: [CENTURY], rules: [perToken({ aToken: 1 })] });
  return live(endpoint, [license], async ({ broker, heard, dev, api }) => {
    const atTms = (status) =>
      new Set(dev.deliveries.filter((each) => each.status === status).map(({ token }) => token)).size;
    await broker.publish(...range(TOKENS).map((n) => event({ tokenId: `token-${n}` })));
    await until(
      async () =>
        atTms("BLOCKED") === TOKENS && heard.length >= TOKENS && (await broker.depth(broker.topology.tms.queue)) === 0,
    );
    await setTimeout(3000);
    const now = new Date().toISOString();
    const start = performance.now();
    const quotas = [
      { ...CENTURY, until: now },
      { ...CENTURY, id: "renewed", from: now },
    ];
    await applyCatalog(api, [compileLicense({ ...license, quotas })], { dryRun: false });
    const stored = performance.now();
    await until(
      () =>
        atTms("ACTIVE") === TOKENS &&
        new Set(heard.filter(({ block }) => !block).map(({ scope }) => scope.token)).size === TOKENS,
    );
    const seconds = (end) => ((end - start) / 1000).toFixed(1);
    return `a renewal that lifts ${TOKENS} token blocks: stored in ${seconds(stored)} s, at both receivers in ${seconds(performance.now())} s (goal 60)`;
  });
}
