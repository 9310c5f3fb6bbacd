import { setImmediate } from "node:timers/promises";
import type { Random } from "../support/random.ts";

/** Runs the outside calls of many actors one at a time, in an order that the seed picks, on a clock of its own. */
export class Scheduler {
  private waiting: { isSleep: boolean; run: () => Promise<void> }[] = [];

  constructor(
    private readonly random: Random,
    public now: number,
    private readonly onTick: () => void,
  ) {}

  step<T>(action: () => Promise<T> | T, isSleep = false): Promise<T> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ isSleep, run: () => Promise.resolve().then(action).then(resolve, reject) });
    });
  }

  advance(ms: number) {
    this.now += ms;
    this.onTick();
  }

  async run(actors: Promise<unknown>[], mostMsPerStep: number) {
    let finished = false;
    const all = Promise.all(actors).finally(() => {
      finished = true;
    });
    all.catch(() => undefined);
    while (!finished) {
      // A handler gathers its reads and writes over a turn or two of the event loop before it calls out.
      for (let turn = 0; turn < 3; turn++) await setImmediate();
      const awake = this.waiting.filter(({ isSleep }) => !isSleep);
      const next = this.random.pick(awake.length > 0 && this.random.chance(0.9) ? awake : this.waiting);
      if (!next) continue;
      this.waiting = this.waiting.filter((each) => each !== next);
      this.advance(this.random.int(0, mostMsPerStep));
      await next.run();
    }
    return all;
  }
}
