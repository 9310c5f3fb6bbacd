import type { IncomingMessage } from "node:http";
import type * as z from "zod";
import { type Fields, inAnyCase } from "../base/fields.ts";
import { reserveSchema } from "../contract/reservations.ts";
import { type Admitter, type Decision, isRefusal } from "./admitter.ts";
import { ALLOWED, type Answer, rateLimitHeaders } from "./answers.ts";
import { badHeader, fieldsIn, type Identity, idIn, textIn } from "./headers.ts";

/** Answers a gateway's question about a known client. It returns a promise only if it has to wait for a reservation. */
export function answerQuestion(
  admitter: Admitter,
  identity: Identity,
  request: IncomingMessage,
): Answer | Promise<Answer> {
  const { client, tokenId } = identity;
  const call = { client, tokenId, nexus: idIn(request, "x-quota-nexus") };
  const fields = fieldsIn(request);
  const withFields = fields ? inAnyCase({ ...call, ...fields }) : call;
  const decision = admitter.admit(withFields, estimateIn(request), () => request.socket.destroyed);
  return decision instanceof Promise ? decision.then(answerTo) : answerTo(decision);
}

function answerTo(decision: Decision): Answer {
  if (!decision) return ALLOWED;
  if (isRefusal(decision)) return decision;
  const limits = rateLimitHeaders(decision, ["tokens", "aToken"]);
  return { ...ALLOWED, headers: { ...ALLOWED.headers, "x-quota-reservation": decision.id, ...limits } };
}

/** What to reserve, or undefined if the gateway asks for no reservation. */
function estimateIn(request: IncomingMessage): Fields | undefined {
  const aToken = textIn(request, "x-quota-reserve");
  if (aToken === undefined) return undefined;
  check("x-quota-reserve", reserveSchema.shape.aToken, aToken);
  const text = textIn(request, "x-quota-seconds");
  const seconds = text === undefined ? undefined : Number(text);
  check("x-quota-seconds", reserveSchema.shape.seconds, seconds);
  return { aToken, seconds };
}

function check(header: string, schema: z.ZodType, value: unknown): void {
  const fault = schema.safeParse(value).error?.issues[0];
  if (fault) throw badHeader(header, fault.message);
}
