import { dayAt } from "../../base/calendar.ts";
import { DAY_MS, iso } from "../../base/time.ts";
import { applyCatalog } from "../../contract/apply.ts";
import type { Delivery } from "../../contract/receivers.ts";
import { fetchSnapshot, Gate } from "../../gate/gate.ts";
import { compileLicense } from "../../model/catalog/license.ts";
import { readSignInSettings } from "../../platform/settings.ts";
import { closeLicenses, licensesToClose } from "../../present/closing.ts";
import { type Dev, type DevOptions, startDev } from "../dev.ts";
import { startDynamoDbLocal } from "../dynamodb-local.ts";
import type { Stack, StackOptions } from "../stack.ts";
import { createSteppedStack } from "../stepped.ts";
import { every } from "../triggers.ts";
import { callOf, pastCalls } from "./calls.ts";
import { type Customer, customersAt, DAYS_OF_HISTORY, licenseOf, MILLION } from "./customers.ts";

/** Java's optimising compiler costs more time than it saves on so little work. */
const QUICK_START = ["-XX:TieredStopAtLevel=1"];
const CALL_EVERY_MS = 500;
/** It has a token that is blocked for the day, so its page has something to explain. */
const LINKED_LICENSE = "elmspire-health";

/**
 * Starts `dev` with made-up customers and traffic. It ignores every setting but the log level and sign-in, so that
 * made-up data cannot reach a real broker, TMS or table. `link` is the address of one customer's link.
 */
export async function startDemo(options: Omit<DevOptions, "licenses">): Promise<Dev & { link: string }> {
  const now = Date.now();
  const customers = customersAt(now);
  const gate = new Gate();
  const onDelivery = (delivery: Delivery): void => {
    if (delivery.receiver === "middleware") gate.apply(delivery.message);
    options.onDelivery?.(delivery);
  };
  const { endpoint, stop: stopDynamo } = await startDynamoDbLocal(undefined, QUICK_START);
  const stopping = new AbortController();
  let dev: Dev | undefined;
  let traffic: Promise<void> | undefined;
  const stop = async (): Promise<void> => {
    stopping.abort();
    await traffic;
    await dev?.stop();
    await stopDynamo();
  };
  try {
    await playPast({ endpoint, environment: { LOG_LEVEL: "ERROR" } }, customers, now);
    const environment = {
      ...readSignInSettings(options.environment),
      LOG_LEVEL: options.environment.LOG_LEVEL,
      AWS_ENDPOINT_URL_DYNAMODB: endpoint,
      CUSTOMER_LINKS: "true",
    };
    dev = await startDev({ ...options, environment, licenses: [], onDelivery });
    const { url } = dev;
    gate.load(await fetchSnapshot(async (path, init) => (await fetch(url + path, init)).json()));
    const link = await dev.stack.api.call("link", { params: { id: LINKED_LICENSE } });
    traffic = sendTraffic(dev, gate, customers, stopping.signal);
    return { ...dev, link: link.url, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Acts as a gateway. The customers call in rotation at their usual daily rate, and each admitted call is published. */
function sendTraffic(dev: Dev, gate: Gate, customers: Customer[], signal: AbortSignal): Promise<void> {
  const callsADay = DAY_MS / CALL_EVERY_MS / customers.length;
  let calls = 0;
  return every(CALL_EVERY_MS, signal, async () => {
    const customer = customers[calls++ % customers.length];
    const call = customer && callOf(customer, `live/${calls}`, Date.now(), customer.daily / callsADay);
    if (call && gate.admit(call).allowed) await dev.publish(Buffer.from(JSON.stringify(call)));
  });
}

/** Something that an administrator or a gateway did, besides the usual traffic. */
interface ScriptedAction {
  /** An action with no `daysAgo` runs before any usage is counted. */
  daysAgo?: number;
  play(stack: Pick<Stack, "api" | "ingest">, at: number): Promise<unknown>;
}

const asMessages = (events: object[]): { content: Buffer }[] =>
  events.map((event) => ({ content: Buffer.from(JSON.stringify(event)) }));

interface DemoGrant extends Pick<ScriptedAction, "daysAgo"> {
  license: string;
  id: string;
  millions: number;
  note: string;
  lastsDays?: number;
}

export const GRANTS: DemoGrant[] = [
  { license: "glasswing-studio", id: "order-1017", millions: 70, note: "First purchase" },
  { license: "harrowgate-freight", id: "order-1021", millions: 50, note: "First purchase" },
  { daysAgo: 30, license: "glasswing-studio", id: "order-1188", millions: 50, note: "Top-up" },
  {
    daysAgo: 14,
    license: "alderwick-bank",
    id: "outage-credit",
    millions: 25,
    note: "Credit for the gateway's outage",
    lastsDays: 60,
  },
  {
    daysAgo: 14,
    license: "dunmarsh-legal",
    id: "order-1240",
    millions: 20,
    note: "Top-up",
  },
];

function granting({ daysAgo, license, id, millions, note, lastsDays }: DemoGrant): ScriptedAction {
  const play: ScriptedAction["play"] = ({ api }, at) => {
    const until = lastsDays === undefined ? undefined : iso(at + lastsDays * DAY_MS).slice(0, 10);
    return api.call("grant", { params: { id: license }, body: { id, aToken: millions * MILLION, note, until } });
  };
  return { daysAgo, play };
}

function send(...events: object[]): ScriptedAction["play"] {
  return (stack, at) => stack.ingest(asMessages(events.map((event) => ({ timestamp: iso(at), ...event }))));
}

function burst(client: string, token: string, nexus: string, millions: number): object {
  return { uuid: `${client}/burst`, client, tokenId: `${client}-${token}`, nexus, aToken: millions * MILLION };
}

/** Issues a statement for each period that has ended by then. */
const closeAll: ScriptedAction["play"] = async ({ api }, at) => {
  const { ids } = await licensesToClose(api, { license: undefined });
  const days = { from: dayAt("UTC", at - 2 * DAYS_OF_HISTORY * DAY_MS), until: dayAt("UTC", at) };
  return closeLicenses(api, ids, { ...days, dryRun: false });
};

const SCRIPT: ScriptedAction[] = [
  // A call comes late for a period that has its statement, so the next statement corrects it. The periods that have
  // ended in the last two weeks are left for the user to close.
  { daysAgo: 30, play: closeAll },
  {
    daysAgo: 14,
    play: (stack, at) =>
      send({ ...burst("brightmoor-retail-search", "batch", "gpt-4o", 4.5), timestamp: iso(at - 43 * DAY_MS) })(
        stack,
        at,
      ),
  },
  { daysAgo: 14, play: closeAll },
  ...GRANTS.map(granting),
  {
    daysAgo: 7,
    play: ({ api }) =>
      api.call("revoke", {
        params: { id: "dunmarsh-legal", grant: "order-1240" },
        body: { note: "The order was cancelled" },
      }),
  },
  {
    daysAgo: 3,
    play: ({ api }) =>
      api.call("adjust", {
        body: {
          id: "ticket-5531",
          client: "northquill-insurance-claims",
          tokenId: "northquill-insurance-claims-prod",
          nexus: "gpt-4o",
          aToken: -0.25 * MILLION,
          note: "Refund for calls that timed out",
        },
      }),
  },
  // These three events cannot be counted, so the demo has parked rows to show.
  {
    daysAgo: 1,
    play: send(
      { uuid: "stray-1", client: "oakhaven-pilot", nexus: "gpt-4o", aToken: 1840 },
      { uuid: "stray-2", client: "oakhaven-pilot", nexus: "gpt-4o", aToken: 920 },
      { uuid: "stray-3", client: "alderwick-bank-risk", nexus: "gpt-4o", aToken: "n/a" },
    ),
  },
  {
    daysAgo: 0,
    play: ({ api }) =>
      api.call("block", {
        body: {
          scope: { license: "alderwick-bank", token: "alderwick-bank-research-staging" },
          note: "The key was found in a public repository",
        },
      }),
  },
  // A token is blocked for the day, another is slowed down, and an end user reaches their own limit.
  {
    daysAgo: 0,
    play: send(
      burst("elmspire-health-scribe", "batch", "gpt-4o", 6.2),
      burst("dunmarsh-legal-review", "batch", "claude-sonnet-4", 3.1),
      { ...burst("fernhollow-learning-tutor", "prod", "gpt-4o-mini", 1.1), user: "u-2203" },
    ),
  },
];

/**
 * The days on which a scripted action runs, oldest first. The usage between two of them is counted as one batch, since
 * each batch costs every license a commit and a fold.
 */
const ACTION_DAYS = [...new Set(SCRIPT.flatMap(({ daysAgo }) => daysAgo ?? []))].sort((a, b) => b - a);

/** Plays the customers' past through the real handlers, on a clock that ends at `now`. */
export async function playPast(
  options: Pick<StackOptions, "endpoint" | "environment">,
  customers: Customer[],
  now: number,
): Promise<void> {
  const stack = await createSteppedStack(options, now - (DAYS_OF_HISTORY + 1) * DAY_MS);
  const playActions = async (daysAgo: number | undefined): Promise<void> => {
    for (const action of SCRIPT) if (action.daysAgo === daysAgo) await action.play(stack, stack.now());
    await stack.settle();
  };
  try {
    await applyCatalog(stack.api, customers.map(licenseOf).map(compileLicense), { dryRun: false });
    await playActions(undefined);
    const calls = customers.flatMap((customer) => pastCalls(customer, now));
    for (const daysAgo of ACTION_DAYS) {
      const [from, until] = [stack.now(), now - daysAgo * DAY_MS];
      const due = calls.filter(({ timestamp }) => from <= Date.parse(timestamp) && Date.parse(timestamp) < until);
      await stack.runTo(until);
      await stack.ingest(asMessages(due));
      await playActions(daysAgo);
    }
  } finally {
    await stack.close();
  }
}
