import { DAY_MS, iso } from "../../base/time.ts";
import type { Stack } from "../stack.ts";
import { MILLION } from "./plans.ts";

/** Something that an administrator or a gateway did, besides the usual traffic. */
interface Episode {
  /** Undefined for the very start. */
  daysAgo?: number;
  play(stack: Pick<Stack, "api" | "ingest">, at: number): Promise<unknown>;
}

export const asMessages = (events: object[]): { content: Buffer }[] =>
  events.map((event) => ({ content: Buffer.from(JSON.stringify(event)) }));

interface DemoGrant extends Pick<Episode, "daysAgo"> {
  license: string;
  id: string;
  millions: number;
  note: string;
  lastsDays?: number;
}

/** Oldest first. */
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
    note: "Top-up; the order was later cancelled",
  },
];

function granting({ daysAgo, license, id, millions, note, lastsDays }: DemoGrant): Episode {
  const play: Episode["play"] = ({ api }, at) => {
    const until = lastsDays === undefined ? undefined : iso(at + lastsDays * DAY_MS).slice(0, 10);
    return api.call("grant", { params: { id: license }, body: { id, aToken: millions * MILLION, note, until } });
  };
  return { daysAgo, play };
}

function send(...events: object[]): Episode["play"] {
  return (stack, at) => stack.ingest(asMessages(events.map((event) => ({ timestamp: iso(at), ...event }))));
}

function burst(client: string, token: string, nexus: string, millions: number): object {
  return { uuid: `${client}/burst`, client, tokenId: `${client}-${token}`, nexus, aToken: millions * MILLION };
}

export const EPISODES: Episode[] = [
  ...GRANTS.map(granting),
  {
    daysAgo: 7,
    play: ({ api }) => api.call("revoke", { params: { id: "dunmarsh-legal", grant: "order-1240" } }),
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
  // These three are parked.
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
