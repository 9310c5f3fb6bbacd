import assert from "node:assert/strict";
import { Webhook } from "standardwebhooks";
import { actionsOf, type Layer } from "../support/dynamo-protocol.ts";
import type { Administrator } from "./administrator.ts";
import { iso } from "./choices.ts";
import { gist, nameOf } from "./reference.ts";
import { describeWarning } from "./warnings.ts";
import type { World } from "./world.ts";

const ENDPOINTS = { all: undefined, some: ["quota.lifted", "statement.issued"] };
const RETRIED_MS = 3 * 24 * 3_600_000;
const RETRY_AFTER_SECONDS = 20;

/** A queue's name is random, and decides the order of an index's ties. A seed must play the same every time. */
export const plainQueueNames: Layer = (call, send) => {
  for (const { kind, item } of actionsOf(call)) if (kind === "Put" && item.pk.S === "webhooks") item.queue = item.id;
  return send(call);
};

const isShort = (interval) => typeof interval === "number" && interval < 3600;
const describeBlock = (block) => `${nameOf(block.scope)} ${gist(block)}`;
const DESCRIBE_ITEM = {
  "quota.warning": describeWarning,
  "quota.blocked": describeBlock,
  "quota.lifted": describeBlock,
  "statement.issued": ({ number, period, used }) => `statement ${number} of ${period} with ${used}`,
};
const describeMessage = ({ license, timestamp, type, items }) =>
  `${license} at ${timestamp}, ${type}: ${items.map(DESCRIBE_ITEM[type]).sort().join("; ")}`;

/** Works out from each commit what people must be told, plays the endpoints, and compares the two. */
export function createWebhooks(world: World, admin: Administrator) {
  const { random, scheduler, witness, happens } = world;
  const { reference, violations } = witness;
  /** By scope: the block that people know of. */
  const known = new Map<string, object>();
  const due: { license: string; type: string; at: number; text: string; mayBeDropped?: boolean }[] = [];
  /** By id: its secret, the body of each message that it was sent, and the ids of those that it accepted. */
  const endpoints = new Map<string, { secret: string; bodies: Map<string, string>; accepted: Set<string> }>();
  let isDown = false;

  /** The block that a scope would have with no rate limits, if it is enforced. */
  function blockToKnow({ scope, block, lasting }, { at, isDeleted }) {
    if (scope.key) return undefined;
    const stored = isShort(block?.interval) ? lasting : block;
    const expected = isDeleted ? stored : reference.blockOf(scope, at, ({ interval }) => !isShort(interval));
    if (gist(stored) !== gist(expected)) violations.push(`${nameOf(scope)} lacks the lasting block ${gist(expected)}`);
    return stored?.action === "monitor" ? undefined : stored;
  }

  function sawCommit(write, head) {
    const { license, at, isDeleted } = head;
    const isOwn = ({ scope }) => scope.license === license;
    const told = {
      "quota.warning": write.warnings.filter((each) => isOwn(each) && !each.scope.key && !isShort(each.interval)),
      "quota.blocked": [],
      "quota.lifted": [],
      "statement.issued": write.statements.filter((statement) => statement.license === license),
    };
    for (const standing of write.standings.filter(isOwn)) {
      const [before, after] = [known.get(nameOf(standing.scope)), blockToKnow(standing, head)];
      known.set(nameOf(standing.scope), after);
      const causeOf = (block) => block && `${block.action} ${block.reason} ${block.meter} ${block.interval}`;
      if (after && (causeOf(after) !== causeOf(before) || Date.parse(before.until) <= at))
        told["quota.blocked"].push(after);
      if (before && !after) told["quota.lifted"].push(before);
    }
    if (isDeleted) for (const message of due) message.mayBeDropped ||= message.license === license;
    if (isDeleted || endpoints.size === 0) return;
    for (const [type, items] of Object.entries(told))
      if (items.length > 0)
        due.push({ license, type, at, text: describeMessage({ license, timestamp: iso(at), type, items }) });
  }
  witness.watches.add((write) => {
    for (const head of write.heads) sawCommit(write, head);
  });

  world.onWebhook((url, { headers, body }, crash) => {
    const { secret, bodies, accepted } = endpoints.get(new URL(url).pathname.slice(1));
    const id = headers["webhook-id"];
    if ((bodies.get(id) ?? body) !== body) violations.push(`webhook ${id} came again with another body`);
    if (
      headers["webhook-signature"] !== new Webhook(secret).sign(id, new Date(headers["webhook-timestamp"] * 1000), body)
    )
      violations.push(`webhook ${id} has a wrong signature`);
    bodies.set(id, body);
    if (happens("sender crashes as an endpoint is called")) crash();
    if (isDown || happens("endpoint down")) throw new TypeError("fetch failed", { cause: { code: "ECONNREFUSED" } });
    const status = [302, 429, 500].find((code) => happens(`endpoint ${code}`));
    if (status)
      return new Response(null, { status, headers: status === 429 ? { "retry-after": RETRY_AFTER_SECONDS } : {} });
    accepted.add(id);
    if (happens("endpoint slow")) throw new DOMException("Timed out", "TimeoutError");
    return new Response("{}");
  });

  const send = () => world.invoke("webhooks", { lookAheadMs: 0 });

  return {
    send,
    async addEndpoints() {
      for (const [id, types] of Object.entries(ENDPOINTS)) {
        const { secret } = await admin.request("PUT", `/v1/webhooks/${id}`, {
          url: `https://hooks.invalid/${id}`,
          types,
        });
        endpoints.set(id, { secret, bodies: new Map(), accepted: new Set() });
      }
    },
    /** Runs of the sender that overlap each other and the commits, sometimes while every endpoint is down. */
    async sendAmidOthers() {
      isDown = world.settings.faultRate > 0 && random.chance(0.2);
      await Promise.all([world.midTransaction(send), world.later(send)]);
      await world.later(send);
      isDown = false;
    },
    /** For when the faults have stopped. Returns how many messages were due. */
    async judge() {
      await send();
      assert.deepEqual(violations, [], "every commit and every webhook is right");
      for (const [name, { bodies, accepted }] of endpoints) {
        const owed = due.filter(({ type }) => ENDPOINTS[name]?.includes(type) ?? true);
        for (const [id, body] of bodies) {
          const { type, timestamp, data } = JSON.parse(body);
          const text = describeMessage({ type, timestamp, ...data });
          const message = owed.find((each) => each.text === text && each[name] === undefined);
          assert(message, `${name} is sent only what happened, and each under one id: ${text}`);
          message[name] = accepted.has(id);
        }
        const lost = owed.filter((each) => !each[name] && !each.mayBeDropped && scheduler.now - each.at < RETRIED_MS);
        assert.deepEqual(
          lost.map(({ text }) => text),
          [],
          `${name} has accepted every message`,
        );
      }
      const { webhooks, webhooksStalledSince } = await admin.request("GET", "/v1/status");
      assert(webhooks.every(({ oldest }) => oldest === null) && !webhooksStalledSince, "no webhook is left waiting");
      return due.length;
    },
  };
}
