import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  afterReport,
  afterReports,
  afterSend,
  beforeSend,
  claimToSend,
  distrust,
  needsSending,
  nextRetry,
  settleSend,
  tmsStateSchema,
} from "../../lib/model/blocks/tms.ts";
import { readReport } from "../../lib/receivers/tms.ts";

const [LEASE, MINUTE, HOUR] = [15_000, 60_000, 3_600_000];
const state = (parts = {}) => tmsStateSchema.parse(parts);
const report = (status, reason = "Quota") => readReport(Buffer.from(JSON.stringify({ uuid: "t", status, reason })));
const send = (status, startedAt = 0) => ({ id: `at ${startedAt}`, status, startedAt, until: startedAt + LEASE });
const result = (outcome) =>
  outcome === "applied" || outcome === "not-found" ? { outcome } : { outcome, message: "m" };
const sent = (from, request, outcome) =>
  afterSend(beforeSend(from, request), request, result(outcome), request.startedAt);
const waiting = { since: 0, attempts: 3, retryAt: 4000 };
const record = (wanted, tms, unsent = waiting) => ({ revision: 1, blockedBy: [], wanted, tms, unsent });

test("the wait between tries doubles from a second, and stops at a minute", () => {
  expect([1, 2, 3, 6, 7, 5000].map((attempts) => nextRetry(attempts, 0).retryAt / 1000)).toEqual([1, 2, 4, 32, 60, 60]);
});

describe("a report", () => {
  test.each([
    ["ACTIVE", "ACTIVE", "Quota", "ACTIVE"],
    ["ACTIVE", "BLOCKED", "Quota", "unknown"],
    ["BLOCKED", "BLOCKED", "Quota", "BLOCKED"],
    ["BLOCKED", "ACTIVE", "Quota", "unknown"],
    ["BLOCKED", "ACTIVE", "Support", "unknown"],
    ["BLOCKED", "EXPIRED", "Quota", "BLOCKED"],
    ["unknown", "ACTIVE", "Quota", "unknown"],
    ["unknown", "BLOCKED", "Quota", "unknown"],
  ])("on a token held %s, that says %s for %s, leaves it %s", (held, status, reason, after) => {
    expect(afterReport(state({ held }), report(status, reason), 0).held).toBe(after);
  });

  test.each([
    ["ACTIVE", "Quota", { revoked: true, crossed: true }],
    ["BLOCKED", "Quota", { revoked: true, crossed: false }],
    ["ACTIVE", "Support", { revoked: false, crossed: false }],
  ])("of %s for %s after a revocation gives %j", (status, reason, expected) => {
    const { tms, crossed } = afterReports(
      record("ACTIVE", state()),
      [report("BLOCKED", "Leaked"), report(status, reason)],
      0,
    );
    expect({ revoked: tms.revoked, crossed }).toEqual(expected);
  });

  test("keeps the backoff if it echoes what we want, and ends it otherwise", () => {
    const retryOn = (status) => afterReports(record("BLOCKED", state()), [report(status)], 0).retry;
    expect([retryOn("BLOCKED"), retryOn("ACTIVE")]).toEqual([waiting, undefined]);
  });
});

describe("a request", () => {
  test.each([
    ["applied", false],
    ["unsendable", false],
    ["not-found", true],
    ["refused", true],
    ["unanswered", true],
  ])("that is %s has to be sent again: %s", (outcome, again) => {
    expect(needsSending(sent(state(), send("BLOCKED"), outcome), "BLOCKED")).toBe(again);
  });

  test("is retried after a 404 for an hour, which starts again for the other status", () => {
    const first = sent(state(), send("BLOCKED"), "not-found");
    const later = [send("BLOCKED", HOUR - 1), send("BLOCKED", HOUR), send("ACTIVE", HOUR)];
    expect(later.map((each) => sent(first, each, "not-found").held)).toEqual(["unknown", "BLOCKED", "unknown"]);
  });

  test("proves nothing if a report says otherwise while it is in flight", () => {
    const request = send("BLOCKED");
    const heldAfter = (status) =>
      afterSend(afterReport(beforeSend(state(), request), report(status), 1), request, result("applied"), 2).held;
    expect([heldAfter("BLOCKED"), heldAfter("ACTIVE")]).toEqual(["BLOCKED", "unknown"]);
  });

  test("is repeated once an unanswered one before it can no longer land", () => {
    const doubted = sent(state(), send("BLOCKED"), "unanswered");
    const lift = (request) =>
      settleSend(record("ACTIVE", beforeSend(doubted, request)), request, result("applied"), request.startedAt);
    expect(lift(send("ACTIVE", MINUTE - 1))).toMatchObject({ tms: { held: "unknown" }, retry: { retryAt: MINUTE } });
    expect(lift(send("ACTIVE", MINUTE))).toMatchObject({ tms: { held: "ACTIVE" }, retry: undefined });
  });

  test("waits for another sender's lease to end, and that sender's late answer proves nothing", () => {
    const slow = send("BLOCKED");
    const taken = record("ACTIVE", beforeSend(state(), slow));
    expect(claimToSend(taken, send("ACTIVE", LEASE - 1))).toBeUndefined();
    const { tms } = claimToSend(taken, send("ACTIVE", LEASE));
    expect(afterSend(tms, slow, result("applied"), LEASE + 1)).toMatchObject({
      held: "unknown",
      sending: { status: "ACTIVE", contradicted: true },
    });
  });

  test("that fails backs off, unless the wanted status has changed since", () => {
    const request = send("BLOCKED");
    const retryIf = (wanted) =>
      settleSend(record(wanted, beforeSend(state(), request)), request, result("refused"), 0).retry;
    expect([retryIf("BLOCKED"), retryIf("ACTIVE")]).toEqual([{ attempts: 3, retryAt: 4000 }, undefined]);
  });
});

test.each([
  ["is blocked", record("BLOCKED", state({ held: "BLOCKED" })), "unknown"],
  ["was lifted", record("ACTIVE", sent(state(), send("ACTIVE"), "applied")), "unknown"],
  ["was never ours", record("ACTIVE", state()), undefined],
  ["is revoked", record("BLOCKED", state({ revoked: true })), undefined],
])("a resync of a token that %s", (_, token, held) => {
  expect(distrust(token)?.tms.held).toBe(held);
});

/** One token, with our record of it and a TMS that may refuse a request, or take it up to a minute late. */
class Conversation {
  now = 0;
  tms = state();
  wanted = "ACTIVE";
  atTms = "ACTIVE";
  late = [];
  writes = 0;

  wait(ms) {
    this.now += ms;
    for (const { status, at } of this.late) if (at <= this.now) this.atTms = status;
    this.late = this.late.filter(({ at }) => at > this.now);
  }

  want(status) {
    this.wanted = status;
  }

  hear([status, reason]) {
    this.tms = afterReports(record(this.wanted, this.tms), [report(status, reason)], this.now).tms;
  }

  changeAtTms(status) {
    this.atTms = status;
    this.hear([status, "Quota"]);
  }

  /** "crashed" is a sender that dies before it can record anything. */
  deliver(outcome) {
    const request = { ...send(this.wanted, this.now), id: String(this.writes) };
    this.tms = claimToSend(record(this.wanted, this.tms), request)?.tms ?? this.tms;
    if (this.tms.sending?.id !== request.id) return;
    this.writes++;
    if (outcome === "applied") this.atTms = request.status;
    if (outcome === "unanswered" || outcome === "crashed") this.late.push({ ...request, at: this.now + MINUTE - 1 });
    if (outcome !== "crashed")
      this.tms = settleSend(record(this.wanted, this.tms), request, result(outcome), this.now).tms;
  }
}

const status = fc.constantFrom("ACTIVE", "BLOCKED");
const step = (name, argument) => fc.tuple(fc.constant(name), argument);
const history = fc.array(
  fc.oneof(
    step("want", status),
    step("changeAtTms", status),
    step("hear", fc.tuple(status, fc.constant("Quota"))),
    step("wait", fc.constantFrom(1000, LEASE, MINUTE)),
    {
      weight: 3,
      arbitrary: step("deliver", fc.constantFrom("applied", "refused", "unanswered", "not-found", "crashed")),
    },
  ),
  { maxLength: 30, size: "max" },
);

function play(conversation, steps) {
  for (const [name, argument] of steps) conversation[name](argument);
  return conversation;
}

test("after any faults and stale reports, TMS ends up with what we want, and we stop sending", () => {
  const property = fc.property(history, (steps) => {
    const conversation = play(new Conversation(), steps);
    for (let round = 0; round < 12; round++) {
      conversation.deliver("applied");
      conversation.wait(LEASE);
    }
    expect(conversation.atTms).toBe(conversation.wanted);
    expect(needsSending(conversation.tms, conversation.wanted)).toBe(false);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("whatever follows a revocation, short of a reinstatement, the token is never written to", () => {
  const property = fc.property(history, history, (before, after) => {
    const conversation = play(new Conversation(), [...before, ["hear", ["BLOCKED", "Leaked"]]]);
    const { writes } = conversation;
    expect(play(conversation, after).writes).toBe(writes);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
