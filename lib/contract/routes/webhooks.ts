import * as z from "zod";
import {
  addedWebhookSchema,
  webhookIdSchema,
  webhookRequestSchema,
  webhookSchema,
  webhookTestSchema,
} from "../webhooks.ts";
import { get, paged, post, put, type Route, remove } from "./route.ts";

const params = z.strictObject({ id: webhookIdSchema });

export const WEBHOOK_ROUTES = {
  listWebhooks: {
    ...get,
    path: "/v1/webhooks",
    summary: "The webhook endpoints, each with its host and its backlog",
    params: paged,
    response: z.object({ items: z.array(webhookSchema), next: z.string().nullable() }),
  },
  getWebhook: { ...get, path: "/v1/webhooks/{id}", summary: "One endpoint", params, response: webhookSchema },
  putWebhook: {
    ...put,
    path: "/v1/webhooks/{id}",
    summary: "Add an endpoint and get its secret, or change one, which keeps its secret and its backlog",
    once: true,
    params,
    body: webhookRequestSchema,
    response: addedWebhookSchema,
  },
  deleteWebhook: {
    ...remove,
    path: "/v1/webhooks/{id}",
    summary: "Remove an endpoint, and drop its backlog",
    params,
    response: z.object({ id: z.string() }),
  },
  testWebhook: {
    ...post,
    path: "/v1/webhooks/{id}/test",
    summary: "Send an endpoint a sample message, and get its answer",
    once: true,
    params,
    response: webhookTestSchema,
  },
} as const satisfies Record<string, Route>;
