import { httpEvent, httpResponse } from "../../lib/local/invoke.ts";
import { range } from "../support/random.ts";
import { type Choices, ERASED_USER, iso, LICENSES, someAdjustment } from "./choices.ts";
import { ALL_DAYS, faultsOfReport, GROUPINGS } from "./days.ts";
import type { Traffic } from "./traffic.ts";
import type { Errand } from "./witness.ts";
import type { World } from "./world.ts";

/** What the choices run into now and then. Any other refusal is a fault. */
const FAIR_REFUSALS =
  /^(not-found: There is no (license|manual)|unknown-client|client-claimed|invalid-request: (fields: no limit|until: the grant would end))/;
/** More than any limit on a token. */
const SPREE = 400;

/** What people do through the API. `streaks` is the chance that a catalog which they write has a streak meter. */
export function createAdministrator(world: World, traffic: Traffic, choices: Choices, streaks: number) {
  const { someLicense, someEdit, someEvent } = choices;
  const { random, scheduler, witness, invoke, midTransaction } = world;
  const { reference } = witness;

  async function fetch(path: string, init: object, errand?: Errand) {
    const answer = await invoke("api", await httpEvent(new Request(`http://127.0.0.1${path}`, init)), errand);
    return answer && httpResponse(answer.value);
  }

  /** The answer, if the request was granted. */
  async function request(method: string, path: string, body?: object, errand?: Errand) {
    for (let attempt = 0; attempt < 2; attempt++) {
      const response = await fetch(path, { method, body: JSON.stringify(body) }, errand);
      if (!response || response.status === 503) continue;
      const answer = await response.json();
      if (errand?.isEarly && response.status === 404) return undefined;
      if (
        !response.ok &&
        !errand?.fairRefusals?.has(answer.code) &&
        !FAIR_REFUSALS.test(`${answer.code}: ${answer.detail}`)
      )
        witness.violations.push(`${method} ${path} answered ${JSON.stringify(answer)}`);
      return response.ok ? answer : undefined;
    }
  }

  /** Every page of a route, if none failed. */
  async function allPages(method: string, path: string, query: object, body?: object, errand?: Errand) {
    const pages = [];
    do {
      const params = new URLSearchParams({ ...query, ...(pages.length > 0 && { cursor: pages.at(-1).next }) });
      pages.push(await request(method, `${path}?${params}`, body, errand));
    } while (pages.at(-1)?.next);
    return pages.at(-1) && pages;
  }

  // The model's own tests judge which moves of a quota's dates are refused.
  const ofEdit = { fairRefusals: new Set(choices.movesDates ? ["invalid-catalog"] : []) };
  const put = (license) => request("PUT", `/v1/licenses/${license.id}`, license, ofEdit);
  const add = (id: string) => put(someLicense(random, id, streaks));
  const edit = () => put(someEdit(random, random.pick([...reference.licenses.values()]), streaks));
  /** A license takes the roaming client from whichever has it, with an event of that client on its way. */
  function move() {
    const others = [...reference.licenses.values()].filter((each) => !reference.ownersOf("roaming").includes(each));
    if (others.length === 0) return;
    const license = random.pick(others);
    const [first, ...rest] = license.consumers;
    const consumers = [{ ...first, clients: [...first.clients, "roaming"] }, ...rest];
    const path = `/v1/licenses/${license.id}?takeClients=true`;
    const use = () => traffic.send({ ...someEvent(random, scheduler.now), client: "roaming" });
    return Promise.all([
      request("PUT", path, { ...license, consumers }, { ...ofEdit, isMove: true }),
      midTransaction(use),
    ]);
  }

  const replay = () => allPages("POST", "/v1/parked/replay", {}, {}, { replay: witness.beginReplay() });
  const resume = (receiver: string) => request("PUT", `/v1/delivery/${receiver}`, { paused: false });

  /** A refund may be refused only if it was too large at some moment while it was being decided. */
  async function post(adjustment) {
    witness.sent.set(adjustment.id, adjustment);
    // The reference has all of a half-applied transaction already, and the request may see none of it.
    const fairRefusals = new Set(world.isMidTransaction() ? ["negative-total"] : []);
    const watch = () => reference.overdraws(adjustment) && fairRefusals.add("negative-total");
    watch();
    witness.watches.add(watch);
    await request("POST", "/v1/adjustments", adjustment, { fairRefusals });
    witness.watches.delete(watch);
  }

  function adjust() {
    const counted = [...reference.counted.values()].filter(({ uuid, user }) => uuid && user !== ERASED_USER);
    const adjustment = someAdjustment(random, scheduler.now, counted);
    return Promise.all(range(random.int(1, 2)).map(() => post(adjustment)));
  }

  /** One call's blocks are lifted and raised by several writers at once, which is when a torn read can do harm. */
  async function seesaw() {
    const event = { ...someEvent(random, scheduler.now), client: `${random.pick(LICENSES)}-a`, aToken: SPREE };
    const { client, tokenId, nexus, timestamp } = event;
    const use = () => traffic.send({ ...event, uuid: random.uuid() });
    const change = (aToken) => () => post({ id: random.uuid(), client, tokenId, nexus, timestamp, aToken, note: "n" });
    const refund = change(-SPREE);
    await use();
    await Promise.all([refund(), midTransaction(random.pick([use, change(SPREE)]))]);
    await refund();
    await Promise.all([use(), midTransaction(refund)]);
  }

  const setManual = (method, body) =>
    request(method, "/v1/blocks/manual", { ...body, note: "n" }, { manual: body.scope });

  function blockByHand() {
    const scope = { license: random.pick(LICENSES), ...random.pick([{ token: "t1" }, { nexus: "small" }]) };
    const until = random.chance(0.5) ? iso(scheduler.now + 600_000) : undefined;
    return setManual(random.pick(["PUT", "PUT", "DELETE"]), { scope, until });
  }

  /** A block and its lift in quick succession, which is when a late request can do harm. */
  async function flap() {
    const scope = { license: random.pick(LICENSES), token: random.pick(["t1", "ghost", "revoked", "t1"]) };
    for (const method of ["PUT", "DELETE"]) {
      await setManual(method, { scope });
      await traffic.followStream();
    }
  }

  async function report() {
    const [by, license] = [random.pick(GROUPINGS), random.pick([...LICENSES, undefined])];
    const committed = new Set(witness.days.filter((row) => !witness.unfinished.has(row)));
    const pages = await allPages("GET", "/v1/usage", { ...ALL_DAYS, by: by.join(), ...(license && { license }) });
    if (!pages) return;
    const reported = pages.flatMap(({ items }) => items);
    const own = witness.days.filter((row) => !license || row.license === license);
    const [before, meanwhile] = [own.filter((row) => committed.has(row)), own.filter((row) => !committed.has(row))];
    witness.violations.push(...faultsOfReport(reported, by, { before, meanwhile }));
  }

  /** These are judged only once all is at rest. Until then they must not fail, nor harm what they tidy up. */
  function look() {
    const paths = ["overview", "blocks", "parked", `licenses/${random.pick(LICENSES)}/usage`];
    return allPages("GET", `/v1/${random.pick(paths)}`, {});
  }

  return { fetch, request, allPages, add, edit, move, replay, resume, adjust, seesaw, blockByHand, flap, report, look };
}

export type Administrator = ReturnType<typeof createAdministrator>;
