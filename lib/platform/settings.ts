import * as z from "zod";
import { describeFaults } from "../base/fields.ts";
import { isLoopback } from "../base/network.ts";
import { DEFAULT_DEDUPE_DAYS, zoneSchema } from "../base/time.ts";

export type Environment = Record<string, string | undefined>;

const required = z.string("is required");
const url = (protocol: RegExp): z.ZodURL =>
  z.url({ protocol, error: (issue) => (issue.input === undefined ? "is required" : "must be a URL") });

export const coreSettings = z.object({
  STAGE: z.string().default("dev"),
  LEDGER_TABLE: required,
  BLOCKS_TABLE: required,
});

export const eventSettings = z.object({
  EVENT_TIME_FIELD: z.string().default("timestamp"),
  EVENT_TIMEZONE: zoneSchema.default("UTC"),
  DEDUPE_DAYS: z.coerce.number().int().min(1).max(36_500).default(DEFAULT_DEDUPE_DAYS),
});

export const tmsSettings = z.object({
  TMS_URL: url(/^https?$/),
  TMS_TIMEOUT_MS: z.coerce.number().int().min(50).max(10_000).default(5000),
});

export const deployedTmsSettings = tmsSettings.extend({ TMS_SECRET_ARN: required });

export const brokerSettings = z.object({
  BROKER_URL: url(/^amqps?$/),
  BROKER_VHOST: z.string().default("/"),
  BROKER_SECRET_ARN: required,
});

export const configExchangeSettings = z.object({ CONFIG_EXCHANGE: z.string().default("x.api-gateway.config.v1") });

export const queueSettings = z.object({ USAGE_QUEUE: required, TMS_QUEUE: z.string().optional() });

/** Only the local stack sets it. */
export const webhookSettings = z.object({ WEBHOOKS_ON_LOOPBACK: z.stringbool().default(false) });

/** Over plain HTTP, anyone on the network could read a link's requests, or swap the keys that sign tokens. */
const secureUrl = url(/^https?$/).refine(
  (text) => URL.parse(text)?.protocol !== "http:" || isLoopback(text),
  "must start with https://",
);

export const linkSettings = z.object({
  CUSTOMER_LINKS: z.stringbool("must be true or false").default(false),
  CONSOLE_ORIGIN: secureUrl
    .refine((text) => URL.parse(text)?.origin === text, "must end with its host, as https://usage.example.com does")
    .optional(),
});

export const signInSettings = z.object({
  OIDC_ISSUER: secureUrl,
  OIDC_CLIENT_ID: required,
  OIDC_READER_GROUP: required,
  OIDC_OPERATOR_GROUP: required,
  OIDC_GROUPS_CLAIM: z.string().default("groups"),
});
export type SignInSettings = z.output<typeof signInSettings>;

/** Returns undefined if sign-in is off. Any one of its settings turns it on, so that a forgotten one is named. */
export function readSignInSettings(environment: Environment): SignInSettings | undefined {
  const isOn = Object.keys(signInSettings.shape).some((name) => environment[name]);
  return isOn ? readSettings(signInSettings, environment) : undefined;
}

export function withoutEmpty(environment: Environment): Environment {
  return Object.fromEntries(Object.entries(environment).filter(([, value]) => value));
}

/** Throws one error that names every missing or wrong setting, and quotes none. An empty one counts as missing. */
export function readSettings<T extends z.ZodType>(schema: T, environment: Environment = process.env): z.output<T> {
  const result = schema.safeParse(withoutEmpty(environment));
  if (result.success) return result.data;
  throw new Error(`Bad settings. ${describeFaults(result.error)}`);
}
