import { request } from "node:http";
import { afterAll, beforeAll, describe, expect, inject, test, vi } from "vitest";
import { systemClock } from "../../lib/base/clock.ts";
import { localClient } from "../../lib/local/dynamodb-local.ts";
import { withChannel } from "../../lib/receivers/broker.ts";
import { Database } from "../../lib/store/dynamo/database.ts";
import { keys } from "../../lib/store/dynamo/keys.ts";
import { ownTopology } from "../support/broker.ts";
import { endpoint } from "../support/dynamo.ts";
import { range, seeded } from "../support/random.ts";
import { acme, CENTURY, event, perToken } from "../support/samples.ts";
import { serve } from "../support/serve.ts";
import { service } from "../support/service.ts";
import { patch, recordingTms } from "../support/tms.ts";
import { startRabbitMq } from "./rabbitmq-server.ts";

const servers = inject("rabbitServers");
const license = acme({ quotas: [CENTURY], rules: [perToken({ aToken: 1e6 })] });
const LONG = { timeout: 120_000 };

describe.skipIf(servers.length === 0).each(servers.length > 0 ? servers : ["no broker"])(
  "real processes on %s",
  (script) => {
    let rabbit = {};
    beforeAll(async () => {
      rabbit = await startRabbitMq(script);
    });
    afterAll(() => rabbit.stop());

    test("kill -9 of the service and of the broker during a backlog with repeats leaves exact totals", async () => {
      const broker = await ownTopology(rabbit.url);
      let dev = await service(broker.env, license);
      await dev.stop();
      const random = seeded(1);
      const events = range(12_000).map((n) => event({ tokenId: `t${n % 7}`, nexus: "n", aToken: 0.5 }));
      const backlog = random.shuffled([...events, ...events.filter(() => random.chance(0.2))]);
      for (const from of range(Math.ceil(backlog.length / 2000)))
        await broker.publish(...backlog.slice(from * 2000, from * 2000 + 2000));
      const counted = async () => Number((await dev.used())?.requests ?? 0);
      for (const mark of [1500, 4500]) {
        dev = await service(broker.env);
        await expect.poll(counted, LONG).toBeGreaterThan(mark);
        await dev.stop("SIGKILL");
      }
      dev = await service(broker.env);
      await expect.poll(counted, LONG).toBeGreaterThan(7000);
      expect(await counted()).toBeLessThan(12_000);
      await rabbit.restart();
      // The queue keeps its order, so once this is parked everything before it has been seen.
      await vi.waitFor(() => broker.publish("the last row"), LONG);
      await expect.poll(async () => (await dev.api.call("listParked")).items.length, LONG).toBe(1);
      const { items } = await dev.api.call("usage", { params: { id: "acme" } });
      expect(items.slice(0, 4).map(({ used }) => used)).toEqual(
        range(4).map(() => ({ aToken: "6000", requests: "12000" })),
      );
      expect(items.slice(4).reduce((sum, { used }) => sum + Number(used.requests), 0)).toBe(2 * 12_000);
    });

    test("a batch that fails 50 times in a row is still there, and is then counted", async () => {
      let refusing = false;
      const proxyUrl = await serve((incoming, outgoing) => {
        if (refusing) return void outgoing.writeHead(400).end('{"__type":"AccessDeniedException"}');
        incoming.pipe(
          request(endpoint, { method: "POST", headers: incoming.headers }, (answer) =>
            answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
          ),
        );
      });
      const broker = await ownTopology(rabbit.url);
      const dev = await service({ ...broker.env, AWS_ENDPOINT_URL_DYNAMODB: proxyUrl }, license);
      refusing = true;
      await broker.publish(...range(1000).map(() => event()));
      const failures = () =>
        dev.logs.filter((line) => line.includes("The invocation failed") && line.includes('"service":"ingest"')).length;
      await expect.poll(failures, LONG).toBeGreaterThanOrEqual(52);
      refusing = false;
      await expect.poll(dev.used).toEqual({ aToken: "1000", requests: "1000" });
    });

    test("a quorum queue with default settings drops such a message on RabbitMQ 4, and only there", async () => {
      const deliveries = await withChannel(rabbit.url, async (channel) => {
        const { queue } = await channel.assertQueue("default-settings", { arguments: { "x-queue-type": "quorum" } });
        channel.sendToQueue(queue, Buffer.from("{}"));
        await channel.waitForConfirms();
        for (const count of range(50)) {
          const message = await channel.get(queue);
          if (!message) return count;
          channel.nack(message);
        }
        return 50;
      });
      expect(deliveries).toBe(rabbit.version.startsWith("4.") ? 21 : 50);
    });

    test("a hanging TMS holds back nothing from the middleware, nor a hanging broker from TMS", async () => {
      const [broker, tms] = [await ownTopology(rabbit.url), await recordingTms()];
      const heard = await broker.listen();
      const dev = await service({ ...broker.env, ...tms.env, TMS_TIMEOUT_MS: "10000" }, license);
      const block = (token) => dev.api.call("block", { body: { scope: { license: "acme", token }, note: "n" } });
      // No clock is read: each change must get through before the other receiver's first request has even timed out.
      tms.hangs = true;
      for (const token of ["a", "b", "c"]) {
        await block(token);
        await expect.poll(() => heard.at(-1)?.scope.token).toBe(token);
      }
      expect(dev.logs.join()).not.toContain("TMS was not told");
      tms.hangs = false;
      await expect.poll(() => new Set(tms.calls).size).toBe(3);

      rabbit.signal("SIGSTOP");
      try {
        for (const token of ["d", "e", "f"]) {
          await block(token);
          await expect.poll(() => tms.calls).toContain(patch(token, "BLOCKED"));
        }
        expect(dev.logs.join()).not.toContain("The middleware was not told");
        await expect.poll(() => dev.logs.join()).toContain("The middleware was not told");
      } finally {
        rabbit.signal("SIGCONT");
      }
      await expect.poll(() => new Set(heard.map(({ scope }) => scope.token)).size).toBe(6);
    });

    test("a renewal lands while a backlog drains, and a license with unreadable state stops no other", async () => {
      const broker = await ownTopology(rabbit.url);
      const heard = await broker.listen();
      const dev = await service(
        broker.env,
        { ...license, quotas: [{ ...CENTURY, aToken: 10 }] },
        { ...license, id: "broken", consumers: [{ id: "rival" }] },
      );
      const tables = { ledger: `quota-${broker.env.STAGE}-ledger`, blocks: `quota-${broker.env.STAGE}-blocks` };
      await new Database(localClient(endpoint), tables, systemClock).write([
        { at: keys.head("broken"), put: { version: "unreadable" } },
      ]);
      for (const _ of range(5)) await broker.publish(event({ client: "rival" }), ...range(4000).map(() => event()));
      await expect.poll(() => heard[0]?.block.reason).toBe("Quota exceeded");
      await dev.put(license);
      expect(Number((await dev.used()).requests)).toBeLessThan(20_000);
      await expect.poll(dev.used, LONG).toEqual({ aToken: "20000", requests: "20000" });
      expect(heard.at(-1).block).toBeNull();
      expect((await dev.api.call("listParked")).items.map(({ reason }) => reason)).toEqual(
        range(5).map(() => "internal"),
      );
    });
  },
);
