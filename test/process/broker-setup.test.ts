import { readFileSync } from "node:fs";
import { GetSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { mockClient } from "aws-sdk-client-mock";
import { afterAll, afterEach, beforeAll, describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { PLACEHOLDERS } from "../../infra/parameters.ts";
import { awsBroker } from "../../lib/platform/aws-receivers.ts";
import { rabbitBroker, withChannel } from "../../lib/receivers/broker.ts";
import { declareExchanges, isAmazonMq, readTopology, requireQuorumQueues } from "../../lib/receivers/topology.ts";
import { brokerSender } from "../../lib/sidecar/in-line/publisher.ts";
import { quota } from "../support/cli.ts";
import { range } from "../support/random.ts";
import { startRabbitMq } from "./rabbitmq-server.ts";

const servers = inject("rabbitServers");
const manual = readFileSync("docs/broker.md", "utf8");
const [servicePermissions, setupPermissions, gatePermissions] = [
  ...manual.matchAll(/^configure +(.+)\nwrite +(.+)\nread +(.+)$/gm),
].map((match) => match.slice(1));
const [, pattern, priority, definition] = /^pattern +(.+)\npriority +(.+)\ndefinition +(.+)$/m.exec(manual);
const topology = readTopology({ STAGE: "prod" });
const update = { type: "config.update" };

afterEach(() => vi.unstubAllEnvs());

test("Amazon MQ is known by its host's name, or by BROKER_ARN", () => {
  for (const host of [
    "b-1.mq.eu-west-1.on.aws",
    "b-1.mq.us-east-1.amazonaws.com",
    "b-1.mq.cn-north-1.amazonaws.com.cn",
  ])
    expect(isAmazonMq(`amqps://u:p@${host}:5671/`, {})).toBe(true);
  expect(isAmazonMq("amqps://mq.example.com", {})).toBe(false);
  expect(isAmazonMq("amqps://127.0.0.1", PLACEHOLDERS)).toBe(true);
});

test("Amazon MQ has quorum queues from 3.13", () => {
  for (const version of ["3.13.0", "3.13.7", "4.2.5", "10.0.0"])
    expect(() => requireQuorumQueues(version)).not.toThrow();
  for (const version of ["3.8.34", "3.9.27", "3.12.13", "unknown"])
    expect(() => requireQuorumQueues(version)).toThrow(`RabbitMQ ${version}`);
});

describe.skipIf(servers.length === 0).each(servers.length > 0 ? servers : ["no broker"])(
  "the manual on %s",
  (script) => {
    let rabbit = {};
    const urlOf = (user, password = "password") => rabbit.url.replace("guest:guest", `${user}:${password}`);
    const asAdministrator = (work) => withChannel(rabbit.url, work);
    const publish = (url, { exchange, routingKey }) =>
      withChannel(url, async (channel) => {
        channel.publish(exchange, routingKey, Buffer.from("{}"));
        await channel.waitForConfirms();
      });
    const broker = (command, env) =>
      quota(["broker", command], { env: { AMQP_URL: urlOf("setup"), STAGE: "prod", ...env } });

    beforeAll(async () => {
      rabbit = await startRabbitMq(script);
      const users = Object.entries({
        service: servicePermissions,
        setup: setupPermissions,
        gate: gatePermissions,
        rotated: servicePermissions,
      });
      await rabbit.define({
        users: users.map(([name]) => ({ name, password: "password", tags: "" })),
        permissions: users.map(([user, [configure, write, read]]) => ({ user, vhost: "/", configure, write, read })),
      });
      await declareExchanges(rabbit.url, topology);
      await asAdministrator(async (channel) => {
        await channel.assertQueue("middleware");
        await channel.bindQueue("middleware", topology.configExchange, update.type);
      });
    });
    afterAll(() => rabbit.stop());

    test("on Amazon MQ, broker setup declares nothing before 3.13", async () => {
      const { code, stderr } = await broker("setup", {
        AMQP_URL: rabbit.url,
        STAGE: "mq",
        BROKER_ARN: PLACEHOLDERS.BROKER_ARN,
      });
      const declared = await asAdministrator((channel) => channel.checkQueue("q.quota.mq.usage")).then(
        Boolean,
        () => false,
      );
      const isOld = /^3\.(\d|1[0-2])\./.test(rabbit.version);
      expect({ code, declared }).toEqual(isOld ? { code: 1, declared: false } : { code: 0, declared: true });
      expect(stderr.includes(`RabbitMQ ${rabbit.version}, and Amazon MQ has quorum queues only from 3.13`)).toBe(isOld);
    });

    test("the two users can do their jobs, and the service's can neither forge usage nor read another's queue", async () => {
      expect(await broker("setup")).toMatchObject({ code: 0 });
      const service = rabbitBroker(async () => urlOf("service"), topology.configExchange);
      expect(await service.publish([update])).toEqual([undefined]);
      for (const binding of [topology.usage, topology.tms]) {
        await publish(rabbit.url, binding);
        await expect.poll(() => service.inspect(binding.queue)).toEqual({ messages: 1, consumers: 0 });
        const consume = (channel) => new Promise((resolve) => channel.consume(binding.queue, resolve, { noAck: true }));
        expect(String((await withChannel(urlOf("service"), consume)).content)).toBe("{}");
      }
      await expect(publish(urlOf("service"), topology.usage)).rejects.toThrow("ACCESS_REFUSED");
      await expect(withChannel(urlOf("service"), (channel) => channel.get("middleware"))).rejects.toThrow(
        "ACCESS_REFUSED",
      );
      expect(await broker("unbind")).toMatchObject({ code: 0 });
    });

    test("an in-line gate's events reach our queue only while it is bound, and its user cannot publish as Proxy", async () => {
      const { send, close } = brokerSender(urlOf("gate"), () => "prod");
      onTestFinished(close);
      const depth = async () =>
        (await asAdministrator((channel) => channel.checkQueue(topology.usage.queue))).messageCount;
      for (const command of ["setup", "unbind"]) expect(await broker(command)).toMatchObject({ code: 0 });
      await expect(send([Buffer.from("{}")])).rejects.toThrow("no queue is bound to x.quota.prod.usage");
      await expect(brokerSender(rabbit.url, () => "other").send([Buffer.from("{}")])).rejects.toThrow(
        "no exchange 'x.quota.other.usage'",
      );
      await broker("setup");
      const before = await depth();
      await send([Buffer.from("{}")]);
      await expect.poll(depth).toBe(before + 1);
      await asAdministrator((channel) => channel.purgeQueue(topology.usage.queue));
      await expect(publish(urlOf("gate"), topology.usage)).rejects.toThrow("ACCESS_REFUSED");
    });

    test("a default max-length has Proxy's publishes refused, until our queues have their own policy", async () => {
      expect(await broker("setup")).toMatchObject({ code: 0 });
      const setPolicy = (policy) => rabbit.define({ policies: [{ vhost: "/", "apply-to": "queues", ...policy }] });
      const publishSome = async () => {
        for (const _ of range(5)) await publish(rabbit.url, topology.usage);
        return "taken";
      };
      const full = { "max-length": 1, overflow: "reject-publish" };
      await setPolicy({ name: "default", pattern: "prod", priority: 1, definition: full });
      await expect.poll(() => publishSome().catch(String)).toContain("nacked");
      await setPolicy({ name: "quota", pattern, priority: Number(priority), definition: JSON.parse(definition) });
      await expect.poll(() => publishSome().catch(String)).toBe("taken");
    });

    test("a password that the broker refuses is fetched again, once, within the same call", async () => {
      const secrets = mockClient(SecretsManagerClient);
      onTestFinished(() => secrets.restore());
      const keep = (password) =>
        secrets.on(GetSecretValueCommand).resolves({ SecretString: JSON.stringify({ username: "rotated", password }) });
      vi.stubEnv("BROKER_URL", `amqp://${new URL(rabbit.url).host}`);
      vi.stubEnv("BROKER_SECRET_ARN", PLACEHOLDERS.BROKER_SECRET_ARN);
      const deployed = awsBroker();
      keep("password");
      for (const _ of range(2)) expect(await deployed.publish([update])).toEqual([undefined]);
      expect(secrets.calls()).toHaveLength(1);

      await rabbit.define({ users: [{ name: "rotated", password: "new/p@ss", tags: "" }] });
      expect(await deployed.publish([update])).toEqual([expect.stringContaining("ACCESS-REFUSED")]);
      keep("new/p@ss");
      expect(await deployed.publish([update])).toEqual([undefined]);
      expect(secrets.calls()).toHaveLength(3);
    });
  },
);
