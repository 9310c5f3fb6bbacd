import { idSchema } from "../../base/fields.ts";
import {
  checkSchema,
  gatewayBlockSchema,
  manualAnswerSchema,
  manualBlockSchema,
  manualLiftSchema,
  standingBlockSchema,
  verdictSchema,
} from "../blocks.ts";
import { explanationSchema } from "../explanation.ts";
import { licenseClientsSchema, stageSchema } from "../gate-messages.ts";
import { listOfMany } from "../lists.ts";
import {
  amendedSchema,
  amendmentSchema,
  releasedSchema,
  reservedSchema,
  reserveParams,
  reserveSchema,
} from "../reservations.ts";
import { matchSchema } from "../search.ts";
import { byId, get, paged, post, put, type Route, remove } from "./route.ts";

const blockListParams = paged.extend({ license: idSchema.optional() });
const CALL_REFUSED = { 429: "The call is to be refused" };

/** Whether a call may go ahead, and the blocks that stop it. */
export const BLOCK_ROUTES = {
  check: {
    ...post,
    path: "/v1/check",
    summary: "Whether a call may go ahead: 200, or 429 with the block and Retry-After",
    gateway: true,
    reader: true,
    statuses: { 200: "The call may go ahead", ...CALL_REFUSED },
    body: checkSchema,
    response: verdictSchema,
  },
  reserve: {
    ...post,
    path: "/v1/reservations",
    summary: "Admit a call and hold its estimate: 201, or 429 with the block and Retry-After",
    gateway: true,
    once: true,
    statuses: { 201: "Reserved", ...CALL_REFUSED },
    params: reserveParams,
    body: reserveSchema,
    response: reservedSchema,
  },
  amend: {
    method: "PATCH",
    path: "/v1/reservations/{id}",
    summary: "Hold a reservation for longer, or say that its call is over; 404 if it has ended",
    gateway: true,
    params: byId,
    body: amendmentSchema,
    response: amendedSchema,
  },
  release: {
    ...remove,
    path: "/v1/reservations/{id}",
    summary: "End a reservation whose call will have no event",
    gateway: true,
    params: byId,
    response: releasedSchema,
  },
  explain: {
    ...post,
    path: "/v1/explain",
    summary: "A call's scopes, each with its limits, its block and what the receivers have",
    reader: true,
    body: checkSchema,
    response: explanationSchema,
  },
  search: {
    ...get,
    path: "/v1/search",
    summary: "The consumers that a client, a token, or a part of a license's name or id stands for",
    reader: true,
    params: paged.extend({ text: idSchema }),
    response: listOfMany(matchSchema),
  },
  listBlocks: {
    ...get,
    path: "/v1/blocks",
    summary: "Standing blocks, each with its version, and without notes",
    gateway: true,
    reader: true,
    params: blockListParams,
    response: listOfMany(gatewayBlockSchema).extend({ stage: stageSchema }),
  },
  listBlocksWithNotes: {
    ...get,
    path: "/v1/blocks/with-notes",
    summary: "The same, with the notes of manual blocks",
    reader: true,
    params: blockListParams,
    response: listOfMany(standingBlockSchema),
  },
  listClients: {
    ...get,
    path: "/v1/blocks/clients",
    summary: "Each license's clients and version: the first half of a gateway's snapshot",
    gateway: true,
    reader: true,
    params: paged,
    response: listOfMany(licenseClientsSchema).extend({ stage: stageSchema }),
  },
  block: {
    ...put,
    path: "/v1/blocks/manual",
    summary: "Block a scope by hand",
    operator: true,
    body: manualBlockSchema,
    response: manualAnswerSchema,
  },
  unblock: {
    ...remove,
    path: "/v1/blocks/manual",
    summary: "Remove a manual block; answers with any block that still stands",
    operator: true,
    body: manualLiftSchema,
    response: manualAnswerSchema,
  },
} as const satisfies Record<string, Route>;
