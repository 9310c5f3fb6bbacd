import { describe, expect, inject, onTestFinished, test } from "vitest";
import { iso } from "../../lib/base/time.ts";
import { withChannel } from "../../lib/receivers/broker.ts";
import { ownTopology } from "../support/broker.ts";
import { quota } from "../support/cli.ts";
import { exampleGateway } from "../support/example-gateway.ts";
import { range } from "../support/random.ts";
import { acme, CENTURY, event, jsonLines, perToken } from "../support/samples.ts";
import { service } from "../support/service.ts";
import { patch, recordingTms } from "../support/tms.ts";

const license = acme({ quotas: [CENTURY], rules: [perToken({ aToken: 100 })] });

async function topology() {
  const broker = await ownTopology(inject("amqpUrl"));
  onTestFinished(broker.remove);
  return broker;
}

describe.skipIf(!inject("amqpUrl"))("quota dev on RabbitMQ", () => {
  test("an event blocks a token at TMS, at the middleware and in /v1/check, and a quota ends with no event", async () => {
    const [broker, tms] = [await topology(), await recordingTms()];
    const heard = await broker.listen();
    const dev = await service({ ...broker.env, ...tms.env }, license);
    await broker.publish(event({ tokenId: "t", aToken: 100 }));
    await expect.poll(() => tms.calls).toEqual([patch("t", "BLOCKED")]);
    await expect
      .poll(() => heard[0])
      .toMatchObject({
        type: "config.update",
        section: "nexuses",
        deliveryMode: 2,
        scope: { token: "t" },
        block: { status: 429 },
      });
    expect(
      (await fetch(`${dev.url}/v1/check`, { method: "POST", body: '{"client":"bot","tokenId":"t"}' })).status,
    ).toBe(429);
    await dev.put({ ...license, quotas: [{ ...CENTURY, until: iso(Date.now() + 2000) }] });
    await expect.poll(() => heard.map(({ block }) => block?.reason)).toContain("Quota expired");
    await expect.poll(() => tms.calls.at(-1)).toBe(patch("t", "ACTIVE"));
  });

  test("a block that no queue receives stays undelivered until one is bound", async () => {
    const broker = await topology();
    const dev = await service(broker.env, license);
    await broker.publish(event({ tokenId: "t", aToken: 100 }));
    await expect.poll(() => dev.logs.join()).toContain("no queue is bound");
    expect((await dev.api.call("status")).delivery.middleware.undelivered.count).toBe(1);
    const heard = await broker.listen();
    await expect.poll(() => heard.length).toBeGreaterThan(0);
    await expect.poll(async () => (await dev.api.call("status")).delivery.middleware.oldest).toBeNull();
  });

  test("the cut-over, in the order of its page", async () => {
    const [broker, tms] = [await topology(), await recordingTms()];
    const heard = await broker.listen();
    const dev = await service({ ...broker.env, ...tms.env });
    const json = async (args, input) => JSON.parse((await dev.run(`${args} --json`, input)).stdout);
    await json("delivery pause");
    await json("apply -", JSON.stringify({ licenses: [license] }));
    const reports = [
      { uuid: "stale", status: "BLOCKED", reason: "Quota" },
      { uuid: "spent", status: "BLOCKED", reason: "Quota" },
      { uuid: "revoked", status: "BLOCKED", reason: "Leaked" },
    ];
    expect(await json("tokens import -", jsonLines(reports))).toMatchObject({ recorded: 3 });

    const timestamp = iso(Date.now() - 3_600_000);
    const events = range(300).map((n) => event({ tokenId: n % 2 ? "spent" : "revoked", timestamp }));
    const exported = jsonLines(
      events.slice(0, 200).map(({ timestamp, ...row }) => ({
        ...row,
        aToken: "1",
        created_at: timestamp.replace("T", " ").slice(0, 19),
      })),
    );
    await Promise.all([broker.publish(...events.slice(100)), json("ingest - --time-field created_at", exported)]);
    await expect.poll(dev.used).toEqual({ aToken: "300", requests: "300" });
    expect(await json("ingest - --time-field created_at --dry-run", exported)).toMatchObject({
      missing: 0,
      duplicates: 200,
    });
    expect([tms.calls, heard]).toEqual([[], []]);

    await json("delivery resume");
    await expect.poll(() => tms.calls.toSorted()).toEqual([patch("spent", "BLOCKED"), patch("stale", "ACTIVE")]);
    await expect.poll(() => new Set(heard.map(({ scope }) => scope.token))).toEqual(new Set(["revoked", "spent"]));
    await json("apply -", JSON.stringify({ licenses: [{ ...license, rules: [] }] }));
    await expect.poll(async () => (await json("status")).delivery.tms.oldest).toBeNull();
    expect(tms.calls.slice(2)).toEqual([patch("spent", "ACTIVE")]);
    expect(await dev.used()).toEqual({ aToken: "300", requests: "300" });
  });

  test("broker setup takes a copy of TMS's reports and steals none, and unbind keeps what has arrived", async () => {
    const { env, topology: names, report, depth } = await topology();
    const theirs = `q.${env.STAGE}.platform`;
    await withChannel(env.AMQP_URL, async (channel) => {
      await channel.assertQueue(theirs, { expires: 120_000 });
      await channel.bindQueue(theirs, names.tms.exchange, names.tms.routingKey);
    });
    for (const _ of range(2)) expect(await quota(["broker", "setup"], { env })).toMatchObject({ code: 0 });
    await report({ uuid: "before" });
    expect(await quota(["broker", "unbind"], { env })).toMatchObject({ code: 0 });
    await report({ uuid: "after" });
    await expect.poll(async () => [await depth(names.tms.queue), await depth(theirs)]).toEqual([1, 2]);
    expect(await quota(["broker", "unbind", "--stage", `${env.STAGE}-typo`], { env })).toMatchObject({ code: 1 });
    const missing = await quota(["broker", "setup"], { env: { ...env, TMS_EXCHANGE: `x.${env.STAGE}.typo` } });
    expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining(`no exchange 'x.${env.STAGE}.typo'`) });
  });

  test("the example gateway answers 429 from its snapshot, and 200 after a lift", async () => {
    const broker = await topology();
    const dev = await service(broker.env, license);
    await dev.run("block acme --token t --note leaked --until 2100-01-01");
    const url = `${await exampleGateway({ ...broker.env, QUOTA_URL: dev.url })}/?client=bot&tokenId=t`;
    const refused = await fetch(url);
    expect([refused.status, refused.headers.has("retry-after")]).toEqual([429, true]);
    await dev.run("unblock acme --token t");
    await expect.poll(async () => (await fetch(url)).status).toBe(200);
  });
});
