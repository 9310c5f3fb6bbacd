import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { listen } from "../../lib/base/network.ts";

// A stand-in for OpenAI and Anthropic. Every call reads 1,000 tokens, 400 of them from the cache, and writes 200.
// In Anthropic's format, another 100 of the 1,000 are written to the cache.

const WORDS = ["Hello", ", wörld", "!"];
export const TEXT = WORDS.join("");

/** At $2.50, $1.25 and $10 a million: 600 × 2.5 + 400 × 1.25 + 200 × 10 = 4,000 millionths. */
export const GPT = { model: "gpt-4o", aToken: "0.004" };
/** At $1, $0.10, $1.25 and $5 a million: 500 + 400 × 0.1 + 100 × 1.25 + 200 × 5 = 1,665 millionths. */
export const CLAUDE = { model: "claude-haiku-4-5", aToken: "0.001665" };
/** 1,000 tokens at $0.02 a million. */
export const EMBEDDING = { model: "text-embedding-3-small", aToken: "0.00002" };

export const CHAT_USAGE = {
  prompt_tokens: 1000,
  completion_tokens: 200,
  prompt_tokens_details: { cached_tokens: 400 },
};
const chunk = (choices, more = {}) => ({ id: "c", object: "chat.completion.chunk", choices, ...more });
export const data = (value) => `data: ${typeof value === "string" ? value : JSON.stringify(value)}\n\n`;
const named = (event) => `event: ${event.type}\n${data(event)}`;
export const chatDelta = (content) => data(chunk([{ index: 0, delta: { content }, finish_reason: null }]));

const response = {
  id: "r",
  object: "response",
  output: [{ type: "message", role: "assistant", content: [{ type: "output_text", text: TEXT }] }],
  usage: { input_tokens: 1000, input_tokens_details: { cached_tokens: 400 }, output_tokens: 200 },
};
const input = { input_tokens: 500, cache_read_input_tokens: 400, cache_creation_input_tokens: 100 };
const message = { id: "m", type: "message", role: "assistant", content: [] };

/** For each path, its whole reply and the events of its stream. */
export const REPLIES = {
  "/v1/chat/completions": {
    whole: { choices: [{ index: 0, message: { role: "assistant", content: TEXT } }], usage: CHAT_USAGE },
    events: (body) => [
      data(chunk([{ index: 0, delta: { role: "assistant", content: "" }, finish_reason: null }])),
      ...WORDS.map(chatDelta),
      data(chunk([{ index: 0, delta: {}, finish_reason: "stop" }])),
      ...(body.stream_options?.include_usage ? [data(chunk([], { usage: CHAT_USAGE }))] : []),
      data("[DONE]"),
    ],
  },
  "/v1/responses": {
    whole: response,
    events: () =>
      [
        { type: "response.created", response: { ...response, output: [], usage: null } },
        ...WORDS.map((delta) => ({ type: "response.output_text.delta", delta })),
        { type: "response.completed", response },
      ].map(named),
  },
  "/v1/embeddings": { whole: { data: [{ index: 0, embedding: [0.5] }], usage: { prompt_tokens: 1000 } } },
  "/v1/messages": {
    whole: { ...message, content: [{ type: "text", text: TEXT }], usage: { ...input, output_tokens: 200 } },
    events: () =>
      [
        { type: "message_start", message: { ...message, usage: { ...input, output_tokens: 1 } } },
        { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
        ...WORDS.map((text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } })),
        { type: "content_block_stop", index: 0 },
        {
          type: "message_delta",
          delta: { stop_reason: "end_turn" },
          usage: { input_tokens: null, cache_read_input_tokens: null, output_tokens: 200 },
        },
        { type: "message_stop" },
      ].map(named),
  },
};

export const STREAM = { "content-type": "text/event-stream" };

export function answerAsUsual({ path, body }, response) {
  const { whole = { data: [] }, events } = REPLIES[path] ?? {};
  response.setHeader("x-ratelimit-limit-tokens", "30000000").setHeader("x-request-id", "req-1");
  if (!body?.stream) return response.setHeader("content-type", "application/json").end(JSON.stringify(whole));
  response.writeHead(200, STREAM);
  for (const event of events(body)) response.write(event);
  return response.end();
}

/** It notes each request in `requests`. A test replaces `answer` to make it misbehave. */
export async function startModelServer() {
  const model = { requests: [], answer: answerAsUsual };
  const server = createServer(async (incoming, response) => {
    const bytes = await buffer(incoming);
    const { method, url, headers } = incoming;
    const body = method === "POST" ? JSON.parse(bytes) : undefined;
    const request = { method, url, path: url.split("?")[0], headers, bytes, body };
    model.requests.push(request);
    model.answer(request, response);
  });
  return Object.assign(model, { url: await listen(server, 0), stop: () => server.close().closeAllConnections() });
}
