import { DAY_MS, iso } from "../../base/time.ts";
import type { Stack } from "../stack.ts";
import { MILLION } from "./plans.ts";

/** Something that an administrator or a gateway did, besides the usual traffic. */
export interface Episode {
  /** Undefined for the very start. */
  daysAgo?: number;
  play(stack: Pick<Stack, "api" | "ingest">, at: number): Promise<unknown>;
}

export const asMessages = (events: object[]): { content: Buffer }[] =>
  events.map((event) => ({ content: Buffer.from(JSON.stringify(event)) }));

function grant(license: string, id: string, millions: number, note: string, lastsDays?: number): Episode["play"] {
  return ({ api }, at) => {
    const until = lastsDays === undefined ? undefined : iso(at + lastsDays * DAY_MS).slice(0, 10);
    return api.call("grant", { params: { id: license }, body: { id, aToken: millions * MILLION, note, until } });
  };
}

function send(...events: object[]): Episode["play"] {
  return (stack, at) => stack.ingest(asMessages(events.map((event) => ({ timestamp: iso(at), ...event }))));
}

function burst(client: string, token: string, nexus: string, millions: number): object {
  return { uuid: `${client}/burst`, client, tokenId: `${client}-${token}`, nexus, aToken: millions * MILLION };
}

export const EPISODES: Episode[] = [
  { play: grant("glasswing-studio", "order-1017", 70, "First purchase") },
  { play: grant("harrowgate-freight", "order-1021", 50, "First purchase") },
  { daysAgo: 30, play: grant("glasswing-studio", "order-1188", 50, "Top-up") },
  { daysAgo: 14, play: grant("alderwick-bank", "outage-credit", 25, "Credit for the gateway's outage", 60) },
  { daysAgo: 14, play: grant("dunmarsh-legal", "order-1240", 20, "Top-up; the order was later cancelled") },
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
