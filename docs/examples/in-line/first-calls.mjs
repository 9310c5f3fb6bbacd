// Calls a stand-in model through the gate until the budget is spent. First start:
//   npx quota dev --catalog docs/examples/in-line/catalog.yaml --upstream http://127.0.0.1:8000
import { once } from "node:events";
import { createServer } from "node:http";
import OpenAI from "openai";

const { GATE_URL = "http://127.0.0.1:7411", MODEL_PORT = 8000 } = process.env;

// At the prices of gpt-4o, $2.50 and $10 a million, each of its replies costs $0.0125.
const reply = {
  choices: [{ index: 0, message: { role: "assistant", content: "Hello!" }, finish_reason: "stop" }],
  usage: { prompt_tokens: 1000, completion_tokens: 1000 },
};
const model = createServer((_request, response) => {
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
});
await once(model.listen(MODEL_PORT, "127.0.0.1"), "listening");

// In production, your gateway checks the caller's key and sets this header.
const openai = new OpenAI({
  baseURL: `${GATE_URL}/v1`,
  apiKey: "none",
  defaultHeaders: { "x-quota-client": "acme-bot" },
});
const prompt = "Say hello. ".repeat(360);

try {
  for (let call = 1; call <= 10; call++) {
    const { choices, usage } = await openai.chat.completions.create({
      model: "gpt-4o",
      max_completion_tokens: 1000,
      messages: [{ role: "user", content: prompt }],
    });
    console.log(
      `Call ${call}: ${choices[0].message.content} (${usage.prompt_tokens} tokens in, ${usage.completion_tokens} out)`,
    );
  }
} catch (error) {
  if (!(error instanceof OpenAI.RateLimitError)) throw error;
  console.log(error.message);
  console.log("The console, at the address that quota dev printed, shows what each call cost.");
} finally {
  model.close().closeAllConnections();
}
