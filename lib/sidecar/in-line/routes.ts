import type { IncomingMessage } from "node:http";
import { shortened } from "../../base/refusal.ts";
import { matchesGroup } from "../../model/catalog/groups.ts";
import { BadRequest } from "../answers.ts";
import { MESSAGES } from "./anthropic.ts";
import type { Endpoint } from "./endpoint.ts";
import { CHAT_COMPLETIONS, EMBEDDINGS, RESPONSES } from "./openai.ts";

// Paths are matched with or without `/v1`, since LiteLLM serves both.

const ENDPOINTS = new Map([
  ["/chat/completions", CHAT_COMPLETIONS],
  ["/responses", RESPONSES],
  ["/embeddings", EMBEDDINGS],
  ["/messages", MESSAGES],
]);

/** Matches a path that a server could resolve to another one. An escaped slash is allowed, as in a model's name. */
const MAY_LEAD_ELSEWHERE = /\.\.|\\|#|%(2e|5c|25)/i;

/** The endpoint of a call to a model, or "pass" for a request that is not counted. Any other request is refused. */
export function routeOf({ method, url = "", headers }: IncomingMessage, passed: string[]): Endpoint | "pass" {
  if (headers.upgrade) throw unmetered("A connection that is upgraded cannot be metered.");
  const [path = ""] = url.split("?", 1);
  const name = path.replace(/^\/v1\//, "/");
  const endpoint = method === "POST" ? ENDPOINTS.get(name) : undefined;
  if (endpoint) {
    // LiteLLM would call this model instead of the body's.
    if (path !== url && new URLSearchParams(url.slice(path.length)).has("model"))
      throw unmetered("Name the model in the body, and not in the query.");
    return endpoint;
  }
  const isFree =
    method === "GET" ? /^\/models($|\/)/.test(name) : method === "POST" && name === "/messages/count_tokens";
  if ((isFree || matchesGroup(passed, path)) && !MAY_LEAD_ELSEWHERE.test(path)) return "pass";
  throw unmetered(`${method} ${shortened(path, 100)} cannot be metered, so it is not forwarded.`);
}

function unmetered(message: string): BadRequest {
  return new BadRequest("not_metered", message);
}
