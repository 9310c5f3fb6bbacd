import assert from "node:assert/strict";
import { httpEvent, httpResponse, rabbitMqEvent } from "../../../lib/local/invoke.ts";
import { actionsOf, type Call } from "../../support/dynamo-protocol.ts";
import { range, seeded } from "../../support/random.ts";
import { iso, someJournalBounds } from "../choices.ts";
import { readWrite } from "../commits.ts";
import { CALM, createWorld } from "../world.ts";
import { type Attempt, type Batch, Judge, SKEW_MS, type Span } from "./judge.ts";
import { LONGEST_SECONDS, someCall, someLicense } from "./rules.ts";

const MOST_MS_PER_STEP = 30;

/** Gateways reserve, and their calls end with an event, a release or nothing, while any function may crash. */
export async function simulateReservations(endpoint: string, seed: number, options = {}) {
  const random = seeded(`reservations ${seed}`);
  const plan = {
    phases: 3,
    callsPerPhase: 12,
    namesReservations: seed % 3 === 2,
    faultRate: random.pick([0, 0.01, 0.04]),
    tearRate: random.pick([0, 0.5]),
    partitionUnits: random.pick([undefined, undefined, 20]),
    journalBounds: someJournalBounds(random),
    ...options,
  };
  const world = await createWorld(endpoint, random, plan);
  const { scheduler, witness, settings, later } = world;
  const { license, limits } = someLicense(random);
  const judge = new Judge(limits);
  const items = new Map<string, Attempt["item"]>();
  const queue: object[] = [];
  let turn = 0;
  let released = 0;
  const moment = () => ({ turn: ++turn, ms: scheduler.now });

  function noteWrite(span: Attempt & Batch, call: Call) {
    span.counted?.push(...readWrite(call).counted.map((uuid) => witness.sent.get(uuid)));
    for (const { kind, item } of actionsOf(call).filter(({ item }) => item.pk.S.startsWith("reservations#"))) {
      if (kind === "Put") {
        span.item = { putAt: moment(), madeAt: Number(item.madeAt.N), expiresAt: Number(item.expiresAt.N) };
        assert(span.item.expiresAt <= span.item.madeAt + span.call.seconds * 1000, "none outlives its seconds");
        items.set(item.sk.S, span.item);
      } else if (!items.get(item.sk.S).deletedAt) {
        Object.assign(items.get(item.sk.S), { deletedAt: moment(), deletedBy: span });
      }
    }
  }

  async function invoke(span: Span, name: string, event: object, rows?: string[]) {
    Object.assign(span, { start: moment(), end: { turn: Infinity, ms: Infinity }, isClean: true });
    const onWarning = () => Object.assign(span, { isClean: false });
    const result = await world.invoke(name, event, { rows, onWarning, onWrite: (call) => noteWrite(span, call) });
    span.end = moment();
    span.isClean &&= result !== undefined && result.value.statusCode !== 503;
    return result?.value;
  }

  async function request(span: Span, method: string, path: string, body?: object) {
    const event = await httpEvent(new Request(`http://127.0.0.1${path}`, { method, body: JSON.stringify(body) }));
    const result = await invoke(span, "api", event);
    if (!span.isClean) return undefined;
    assert([200, 201, 429].includes(result.statusCode), `${method} ${path} answered ${result.body}`);
    return httpResponse(result).json();
  }

  async function reserve(call): Promise<Attempt> {
    const attempt = { call, start: moment() };
    judge.attempts.push(attempt);
    attempt.answer = await request(attempt, "POST", "/v1/reservations", call);
    return attempt;
  }

  const release = ({ answer }: Attempt) => request({}, "DELETE", `/v1/reservations/${answer.id}`);

  /** A batch that fails comes again, and so does one now and then that did not. */
  async function ingest() {
    const events = queue.splice(0);
    if (events.length === 0) return;
    const batch = { counted: [] };
    judge.batches.push(batch);
    const rows = events.map((event) => JSON.stringify(event));
    const messages = rows.map((row) => ({ content: Buffer.from(row) }));
    if (!(await invoke(batch, "ingest", rabbitMqEvent("usage", messages), rows)) || random.chance(0.1))
      queue.push(...events);
  }

  async function makeCall() {
    const attempt = await reserve(someCall(random));
    // With no answer, a gateway lets the call through.
    if (attempt.answer?.allowed === false) return;
    const { seconds, aToken, ...fields } = attempt.call;
    const fate = random.pick(["event", "event", "release", "both", "nothing"]);
    const publish = () => {
      const event = { ...fields, uuid: random.uuid(), aToken: random.pick([1, 10, 40]), timestamp: iso(scheduler.now) };
      if (plan.namesReservations) event.reservationId = attempt.answer?.id;
      witness.sent.set(event.uuid, event);
      queue.push(event);
      return later(ingest);
    };
    const releases = attempt.answer && ["release", "both"].includes(fate) ? random.int(1, 2) : 0;
    if (releases > 0) released++;
    await Promise.all([
      ["event", "both"].includes(fate) && later(publish),
      ...range(releases).map(() => later(() => release(attempt))),
    ]);
  }

  async function probe() {
    const attempt = await reserve({ ...someCall(random), aToken: 0 });
    judge.judgeRemaining(attempt);
    if (attempt.answer.allowed) await release(attempt);
  }

  async function probeInCalm(count: number) {
    Object.assign(settings, CALM);
    for (const _ of range(count)) await scheduler.run([probe()], 0);
  }

  try {
    await scheduler.run([request({}, "PUT", "/v1/licenses/one", license)], 0);
    const { faultRate, tearRate, partitionUnits, crashAt } = plan;
    for (const _ of range(plan.phases)) {
      Object.assign(settings, { faultRate, tearRate, partitionUnits, crashAt, skewed: true });
      const inTwoWaves = () => later(makeCall).then(makeCall);
      await scheduler.run(range(plan.callsPerPhase / 2).map(inTwoWaves), MOST_MS_PER_STEP);
      await probeInCalm(2);
      scheduler.advance(random.pick([0, 8000, 40_000, 130_000]));
    }
    while (queue.length > 0) await scheduler.run([ingest()], 0);
    scheduler.advance(LONGEST_SECONDS * 1000 + 2 * SKEW_MS);
    await probeInCalm(4);
    judge.judgeAll();
    assert.deepEqual(witness.violations, []);
    const answers = judge.attempts.map(({ answer }) => answer);
    return {
      admitted: answers.filter((answer) => answer?.allowed).length,
      inFlight: answers.filter((answer) => answer?.block?.reason === "Calls in flight").length,
      endedByEvents: [...items.values()].filter(({ deletedBy }) => deletedBy?.counted).length,
      released,
      struck: world.struck,
    };
  } finally {
    await world.close();
  }
}
