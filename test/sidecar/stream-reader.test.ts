import fc from "fast-check";
import { expect, test } from "vitest";
import { CHAT_COMPLETIONS } from "../../lib/sidecar/in-line/openai.ts";
import { StreamReader } from "../../lib/sidecar/in-line/reply-readers.ts";
import { CHAT_USAGE, data, REPLIES } from "../support/model-server.ts";

const { events } = REPLIES["/v1/chat/completions"];

function read(chunks) {
  const reader = new StreamReader(CHAT_COMPLETIONS, true);
  return {
    passed: String(Buffer.concat([...chunks.map((chunk) => reader.take(chunk)), reader.end()])),
    ...reader.reported(),
  };
}

test("wherever a stream is cut into chunks, the caller gets every byte but the usage, which is read", () => {
  const cuts = fc.uniqueArray(fc.nat(1200), { maxLength: 400, size: "max" });
  const property = fc.property(fc.constantFrom("\n", "\r\n"), cuts, (lineEnd, places) => {
    const streamOf = (body) => [": ping\n\n", ...events(body)].join("").replaceAll("\n", lineEnd);
    const bytes = Buffer.from(streamOf({ stream_options: { include_usage: true } }));
    const starts = [0, ...places.sort((a, b) => a - b)];
    expect(read(starts.map((start, index) => bytes.subarray(start, starts[index + 1])))).toMatchObject({
      passed: streamOf({}),
      usage: { inputTokens: 1000, cachedTokens: 400, outputTokens: 200 },
      unreportedBytes: undefined,
    });
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  ["an empty choice, as LiteLLM sends it, is hidden", { delta: {} }, true],
  ["text is passed on", { delta: { content: "x" } }, false],
  ["a finish reason is passed on", { delta: {}, finish_reason: "stop" }, false],
  ["audio is passed on", { delta: { audio: { data: "AAAA" } } }, false],
])("a chunk of usage with %s", (_, choice, isHidden) => {
  const event = data({ choices: [{ index: 0, ...choice }], usage: CHAT_USAGE });
  expect(read([Buffer.from(event)])).toMatchObject({ passed: isHidden ? "" : event, usage: { outputTokens: 200 } });
});

test("the usage in a last event that has no blank line is read", () => {
  expect(read([Buffer.from(data({ choices: [], usage: CHAT_USAGE }).trim())]).usage.outputTokens).toBe(200);
});
