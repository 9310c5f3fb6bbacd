import assert from "node:assert/strict";
import { ApiClient } from "../../lib/contract/client.ts";
import { range, seeded } from "../support/random.ts";
import { createAdministrator } from "./administrator.ts";
import { LICENSES, PLAIN_CHOICES, someCall, someJournalBounds } from "./choices.ts";
import { createCloser } from "./closer.ts";
import { CONTRACT_CHOICES } from "./contract-choices.ts";
import { createCorrector, judgeCalls } from "./corrector.ts";
import { judge } from "./judge.ts";
import { judgeBalances } from "./judge-balances.ts";
import { judgeRemovals } from "./judge-removals.ts";
import { createRemover } from "./remover.ts";
import { createSeller } from "./seller.ts";
import { createTraffic } from "./traffic.ts";
import { createWebhooks } from "./webhooks.ts";
import { CALM, createWorld } from "./world.ts";

const JUMPS_MS = [0, 5000, 61_000, 20 * 60_000, 65 * 60_000];
/** A second period end needs a whole day. */
const CONTRACT_JUMPS_MS = [...JUMPS_MS, 24 * 3_600_000];
const MOST_MS_PER_STEP = 100;

/** What a seed chooses for itself, unless a test does. */
function somePlan(random) {
  // Until its license is added, a client's events are parked.
  const hasLateLicense = random.chance(0.2);
  return {
    phases: 3,
    hasContracts: false,
    erases: false,
    deletes: false,
    closes: false,
    hasWebhooks: false,
    eventsPerPhase: [6, 24],
    hasLateLicense,
    streaks: random.chance(hasLateLicense ? 0.7 : 0.2) ? 0.85 : 0,
    seesaws: 0.2,
    corrects: 0.7,
    journalBounds: someJournalBounds(random),
    faultRate: random.pick([0.005, 0.015, 0.03]),
    tearRate: random.pick([0.15, 0.5, 1]),
    partitionUnits: random.pick([undefined, undefined, undefined, 6]),
  };
}

/** Plays one seed, stops the faults, lets things settle, and throws if the outcome is not the reference's. */
export async function simulateSeed(endpoint: string, seed: number, options = {}) {
  const random = seeded(seed);
  const plan = { ...somePlan(random), ...options };
  const world = await createWorld(endpoint, random, plan);
  const { scheduler, witness, settings, later } = world;
  const { reference } = witness;
  const choices = plan.hasContracts ? CONTRACT_CHOICES : PLAIN_CHOICES;
  const traffic = createTraffic(world, choices, plan.sweepTasks);
  const admin = createAdministrator(world, traffic, choices, plan.streaks);
  const seller = createSeller(world, traffic, admin);
  const closer = createCloser(world, traffic, admin, choices);
  const remover = createRemover(world, traffic, admin, choices);
  const webhooks = plan.hasWebhooks ? createWebhooks(world, admin) : undefined;
  const corrector = createCorrector(world, admin);
  const [lateLicense, ...otherLicenses] = LICENSES;

  async function addLicense(id: string) {
    for (let attempt = 0; !reference.licenses.has(id); attempt++) {
      assert(attempt < 50, `license ${id} can be added: ${witness.violations}`);
      await admin.add(id);
    }
  }

  async function open() {
    for (const id of plan.hasLateLicense ? otherLicenses : LICENSES) await addLicense(id);
    for (const receiver of ["tms", "middleware"]) await admin.resume(receiver);
    await webhooks?.addEndpoints();
    await traffic.revoke("revoked");
    if (!plan.hasContracts) return;
    for (const license of reference.licenses.values())
      for (const _ of range(random.int(0, 2))) await seller.grant(license);
    // Events are a few seconds old, and these grants are to pay for some.
    scheduler.advance(10_000);
  }

  const [twice, thrice] = [2, 3].map((times) => (action) => async () => {
    for (const _ of range(times)) await later(action);
  });

  function phase() {
    const { adjust, blockByHand, flap, replay, report, look } = admin;
    return [
      ...traffic.batches(random.int(...plan.eventsPerPhase)),
      ...range(random.int(0, 2)).map(() => traffic.sweep),
      ...range(random.int(0, 3)).map(() => admin.edit),
      ...range(random.int(0, 2)).map(() => admin.move),
      ...[adjust, adjust, blockByHand, flap, replay, look].filter(() => random.chance(0.35)),
      ...(plan.hasContracts ? [seller.topUp, seller.takeBack].filter(() => random.chance(0.75)) : []),
      ...(plan.closes ? [closer.closeAmidOthers] : []),
      ...(random.chance(plan.seesaws) ? [admin.seesaw] : []),
      ...(random.chance(plan.corrects) ? [twice(corrector.correct), corrector.list] : []),
      ...(plan.erases && witness.erasures === 0 ? [remover.erase] : []),
      ...(random.chance(0.5) ? [thrice(report)] : []),
      ...(webhooks ? [webhooks.sendAmidOthers] : []),
      thrice(traffic.followStream),
      thrice(traffic.takeReports),
    ].map(later);
  }

  /** Edits, adjustments and grants stay out, since one that is sent again could rightly apply to the next license. */
  async function deletionPhase() {
    const id = await remover.endQuotas();
    const actions = [
      () => remover.deleteLicense(id, closer.close),
      ...(plan.closes ? [closer.closeAmidOthers] : []),
      ...traffic.batches(random.int(3, 8)),
      ...(webhooks ? [webhooks.sendAmidOthers] : []),
      ...[traffic.sweep, corrector.correct, admin.blockByHand, admin.flap, admin.replay, admin.look].filter(() =>
        random.chance(0.5),
      ),
      thrice(traffic.followStream),
    ];
    await Promise.all(actions.map(later));
  }

  async function afterPhase() {
    await remover.afterErasure();
    if (!reference.licenses.has(lateLicense)) {
      await addLicense(lateLicense);
      for (let attempt = 0; attempt < 3 && !(await admin.replay()); ) attempt++;
    }
    await traffic.followStream();
  }

  try {
    await scheduler.run([open()], 0);
    const { faultRate, tearRate, partitionUnits } = plan;
    Object.assign(settings, { faultRate, tearRate, partitionUnits, skewed: true });
    for (const _ of range(plan.phases)) {
      await scheduler.run(phase(), MOST_MS_PER_STEP);
      await scheduler.run([afterPhase()], MOST_MS_PER_STEP);
      scheduler.advance(random.pick(plan.hasContracts ? CONTRACT_JUMPS_MS : JUMPS_MS));
    }
    if (plan.deletes) await scheduler.run([deletionPhase()], MOST_MS_PER_STEP);
    Object.assign(settings, CALM);
    // Long enough for every lease, backoff and doubt to run out.
    for (const _ of range(3)) {
      scheduler.advance(80_000);
      await scheduler.run([traffic.settle().then(webhooks?.send)], 0);
    }
    const api = new ApiClient(admin.fetch);
    const calls = range(6).map(() => someCall(random));
    await scheduler.run([judge(world, api, traffic.published, calls)], 0);
    await scheduler.run([judgeCalls(world, api)], 0);
    if (plan.hasContracts) await scheduler.run([judgeBalances(api, reference, scheduler.now)], 0);
    if (plan.erases || plan.deletes) await scheduler.run([judgeRemovals(world, api)], 0);
    await scheduler.run([closer.closeAndJudge()], 0);
    const [messages = 0] = await scheduler.run([webhooks?.judge()], 0);
    return {
      messages,
      ...closer.counts,
      events: reference.counted.size,
      replayedInOrder: witness.replayedInOrder,
      moves: witness.moves,
      blocks: witness.blocksWritten,
      warnings: witness.warnings.length,
      folds: witness.folds.size,
      grants: witness.grantsMade,
      revocations: witness.revocations,
      corrections: witness.corrections,
      erasures: witness.erasures,
      deletions: witness.deletions,
      recreations: witness.recreations,
      struck: world.struck,
    };
  } finally {
    await world.close();
  }
}
