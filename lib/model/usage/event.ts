import * as z from "zod";
import { type Amount, amountSchema } from "../../base/amount.ts";
import { digest } from "../../base/digest.ts";
import {
  type Fields,
  faultsOf,
  fieldOf,
  idSchema,
  inAnyCase,
  intactIdSchema,
  isFields,
  isIntact,
  NOT_INTACT,
  orNone,
} from "../../base/fields.ts";
import { parseJson } from "../../base/json.ts";
import { describeFault } from "../../base/refusal.ts";
import { timeSchema } from "../../base/time.ts";

/** What a ClickHouse UUID column holds when it was given no value. */
export const NO_TOKEN = "00000000-0000-0000-0000-000000000000";
export const NO_TOKEN_FAULT = "the all-zero UUID stands for no token";

const tokenIdSchema = idSchema.transform((id) => (id === NO_TOKEN ? undefined : id));

/** The fields that place a call in its scopes. */
export const callSchema = z.object({ client: idSchema, tokenId: orNone(tokenIdSchema), nexus: orNone(idSchema) });
export type Call = z.output<typeof callSchema>;

export const PARK_REASONS = ["malformed", "invalid", "unknown-client", "too-old", "uuid-conflict", "internal"] as const;
export type ParkReason = (typeof PARK_REASONS)[number];

/** Why a row cannot be counted. `detail` never quotes the row. */
export interface Rejection {
  reason: ParkReason;
  detail: string;
}

export interface UsageEvent extends Call {
  uuid: string;
  aToken: Amount;
  /** The time at which the event counts: its timestamp, or its arrival if that is earlier. */
  at: number;
  stampedAt: number | undefined;
  arrivedAt: number;
  /** A digest of the call and its amount, which tells a repeat from a different event with the same uuid. */
  fingerprint: string;
  fields: Fields;
}

export interface TimeFormat {
  field: string;
  zone: string;
  required: boolean;
}

export function isRejection(value: object): value is Rejection {
  return "reason" in value && "detail" in value;
}

/** A row's fields, if it is a JSON object. */
export function readFields(row: Buffer): Fields | undefined {
  const text = row.toString();
  // Spares the cost of an exception on each row of a message that is not JSON at all.
  const value = text.startsWith("{") && text.endsWith("}") ? parseJson(text) : undefined;
  if (!isFields(value)) return undefined;
  // An in-line gate has its fields from HTTP headers, whose names have lost their letter case.
  return value.fromGate === true ? inAnyCase(value) : value;
}

export function clientOf(row: Buffer): string | undefined {
  return idSchema.safeParse(readFields(row)?.client).data;
}

export const MALFORMED: Rejection = { reason: "malformed", detail: "the row is not a JSON object" };

export function invalid(error: z.ZodError, prefix: string[] = []): Rejection {
  const faults = faultsOf(error).map(({ path, message }) => describeFault({ path: [...prefix, ...path], message }));
  return { reason: "invalid", detail: faults.join("; ") };
}

export function fingerprintOf({ client, tokenId, nexus }: Call, aToken: Amount): string {
  return digest(JSON.stringify([client, tokenId, nexus, String(aToken)]), 16);
}

/** Whether `event` repeats one that left these fingerprints under its uuid: as it came, or as it was corrected. */
export function isSameEvent(stored: string[], event: UsageEvent): boolean {
  if (stored.includes(event.fingerprint)) return true;
  // Release 0.1.0 treated the all-zero UUID as a token, so the fingerprints that it stored include that UUID.
  const asOnceStored = { ...event, tokenId: event.tokenId ?? NO_TOKEN };
  return stored.includes(fingerprintOf(asOnceStored, event.aToken));
}

export const eventSchema = z.object({
  client: intactIdSchema,
  tokenId: callSchema.shape.tokenId.refine(isIntact, NOT_INTACT),
  nexus: orNone(intactIdSchema),
  uuid: intactIdSchema,
  aToken: amountSchema.nullable(),
});

type EventReader = (row: Buffer, arrivedAt: number) => UsageEvent | Rejection;

export function eventReader(format: TimeFormat): EventReader {
  const stampSchema = format.required ? timeSchema(format.zone) : orNone(timeSchema(format.zone));
  return (row, arrivedAt) => {
    const fields = readFields(row);
    if (!fields) return MALFORMED;
    const event = eventSchema.safeParse(fields);
    if (!event.success) return invalid(event.error);
    // The setting describes Proxy's events, and an in-line gate does not know it.
    const stamp = stampSchema.safeParse(fieldOf(fields, fields.fromGate === true ? "timestamp" : format.field));
    if (!stamp.success) return invalid(stamp.error, [format.field]);
    const { uuid, client, tokenId, nexus } = event.data;
    const aToken = event.data.aToken ?? 0n;
    const fingerprint = fingerprintOf(event.data, aToken);
    const at = Math.min(stamp.data ?? arrivedAt, arrivedAt);
    return { uuid, client, tokenId, nexus, aToken, at, arrivedAt, stampedAt: stamp.data, fingerprint, fields };
  };
}
