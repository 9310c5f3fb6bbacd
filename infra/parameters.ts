import * as z from "zod";
import {
  brokerSettings,
  type Environment,
  eventSettings,
  linkSettings,
  readSettings,
  readSignInSettings,
  tmsSettings,
} from "../lib/platform/settings.ts";
import type { Features } from "./functions.ts";

function shaped(pattern: RegExp, example: string): z.ZodString {
  return z.string("is required").regex(pattern, `must be like ${example}`);
}

const secretArn = shaped(
  /^arn:[\w-]+:secretsmanager:[\w-]+:\d+:secret:.+-\w{6}$/,
  "a secret's full ARN, with its six-character suffix",
);
const text = z.string("is required");

/** What every deploy takes from the environment. */
const commonSchema = z.object({
  ...eventSettings.shape,
  ...linkSettings.shape,
  STAGE: shaped(/^[a-z][a-z\d-]{0,19}$/, "prod"),
  AWS_REGION: shaped(/^[a-z]+(-[a-z]+)+-\d$/, "us-east-1"),
  BROKER_ARN: shaped(/^arn:[\w-]+:mq:[\w-]+:\d+:broker:.+:b-[\w-]+$/, "arn:aws:mq:REGION:ACCOUNT:broker:NAME:b-ID"),
  BROKER_URL: brokerSettings.shape.BROKER_URL.refine(
    (url) => !url.includes("@"),
    "must hold no login: that is the secret's job",
  ),
  BROKER_VHOST: text,
  BROKER_SECRET_ARN: secretArn,
  VPC_SUBNET_IDS: shaped(/^subnet-\w+(,subnet-\w+)*$/, "subnet-0a1,subnet-0b2"),
  VPC_SECURITY_GROUP_IDS: shaped(/^sg-\w+(,sg-\w+)*$/, "sg-0a1"),
  ALARM_EMAIL: z.email({ error: (issue) => (issue.input === undefined ? "is required" : "must be an email address") }),
  // At 0, Lambda would refuse every request.
  API_CONCURRENCY: shaped(/^[1-9]\d*$/, "200, a whole number from 1").optional(),
});

const withTmsSchema = commonSchema.extend({
  ...tmsSettings.shape,
  TMS_SECRET_ARN: secretArn,
  TMS_EXCHANGE: text,
  TMS_ROUTING_KEY: text,
});

/** Throws if a parameter is missing or malformed. */
export function readParameters(environment: Environment): z.output<typeof commonSchema> {
  // If any of TMS's parameters is set, all are required. Otherwise a forgotten TMS_URL would remove TMS from the stack.
  const namesTms = ["TMS_URL", ...Object.keys(TMS_PLACEHOLDERS)].some((name) => environment[name]);
  return readSettings(namesTms ? withTmsSchema : commonSchema, environment);
}

/** Throws if sign-in or links have a missing or malformed parameter. */
export function featuresOf(environment: Environment): Features {
  return {
    hasTms: Boolean(environment.TMS_URL),
    hasSignIn: readSignInSettings(environment) !== undefined,
    hasLinks: readSettings(linkSettings, environment).CUSTOMER_LINKS,
  };
}

/** For packaging offline. Nothing by these names exists. */
export const PLACEHOLDERS = {
  STAGE: "placeholder",
  AWS_REGION: "us-east-1",
  BROKER_ARN: "arn:aws:mq:us-east-1:000000000000:broker:placeholder:b-00000000",
  BROKER_URL: "amqps://broker.invalid:5671",
  BROKER_VHOST: "/",
  BROKER_SECRET_ARN: "arn:aws:secretsmanager:us-east-1:000000000000:secret:broker-AAAAAA",
  VPC_SUBNET_IDS: "subnet-00000000,subnet-00000001",
  VPC_SECURITY_GROUP_IDS: "sg-00000000",
  ALARM_EMAIL: "alarms@example.com",
} satisfies z.input<typeof commonSchema>;

/** These are added if TMS_URL is set. */
export const TMS_PLACEHOLDERS = {
  TMS_SECRET_ARN: "arn:aws:secretsmanager:us-east-1:000000000000:secret:tms-AAAAAA",
  TMS_EXCHANGE: "placeholder",
  TMS_ROUTING_KEY: "placeholder",
};
