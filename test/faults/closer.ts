import { range } from "../support/random.ts";
import type { Administrator } from "./administrator.ts";
import type { Choices } from "./choices.ts";
import { StatementJudge } from "./judge-statements.ts";
import type { Traffic } from "./traffic.ts";
import type { World } from "./world.ts";

/** Every seed's periods end within these days. */
const ALL_DAYS = { from: "2027-01-01", until: "2027-02-01" };
const RANGES = [
  ALL_DAYS,
  ALL_DAYS,
  { from: "2027-01-01", until: "2027-01-05" },
  { from: "2027-01-05", until: "2027-01-06" },
  { from: "2027-01-05", until: "2027-01-08" },
];

/** Closes ranges of days, often twice at once and beside a late event, and lists the statements. */
export function createCloser(world: World, traffic: Traffic, { request }: Administrator, { someEvent }: Choices) {
  const { random, scheduler, witness, later, midTransaction } = world;
  const judge = new StatementJudge(witness);

  async function close(id: string, days = ALL_DAYS) {
    const answer = await request("POST", `/v1/licenses/${id}/statements`, days, { closing: days });
    judge.sawShown(answer?.statements ?? []);
    return answer;
  }

  const list = async () => judge.sawShown((await request("GET", "/v1/statements"))?.items ?? []);

  function closeAmidOthers() {
    const id = random.pick([...witness.reference.licenses.keys()]);
    if (!id) return undefined;
    const soon = (action) => random.pick([later, midTransaction])(action);
    const lateEvent = () => ({
      ...someEvent(random, scheduler.now - random.pick([0, 120_000, 86_400_000])),
      client: `${id}-a`,
    });
    return Promise.all([
      close(id, random.pick(RANGES)),
      ...range(random.int(0, 1)).map(() => soon(() => close(id, random.pick(RANGES)))),
      random.chance(0.5) && soon(() => traffic.send(lateEvent())),
      random.chance(0.3) && soon(list),
    ]);
  }

  /** For when the faults have stopped. */
  async function closeAndJudge() {
    for (const id of witness.reference.licenses.keys()) await close(id);
    judge.judgeAtRest((await request("GET", "/v1/statements")).items, scheduler.now);
  }

  return { close, closeAmidOthers, closeAndJudge, counts: judge.counts };
}
