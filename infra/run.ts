import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { LambdaClient } from "@aws-sdk/client-lambda";
import * as z from "zod";
import { messageOf } from "../lib/base/refusal.ts";
import { type Environment, withoutEmpty } from "../lib/platform/settings.ts";
import { buildGate, buildStack } from "./build.ts";
import { apiConcurrency } from "./concurrency.ts";
import { featuresOf, PLACEHOLDERS, readParameters, TMS_PLACEHOLDERS } from "./parameters.ts";

// `build`, `package` or `deploy`, then any arguments for osls.

const OFFLINE = {
  AWS_ACCESS_KEY_ID: "placeholder",
  AWS_SECRET_ACCESS_KEY: "placeholder",
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_ENDPOINT_URL: "http://127.0.0.1:9",
};

const UNCAPPED =
  "This account is too small to reserve Lambda concurrency, so stuck requests to the API can take what ingest and the " +
  "sweep need. Ask Service Quotas for more, and deploy again: see docs/deploy.md#concurrency.";

try {
  const [name, ...rest] = process.argv.slice(2);
  const command = z.enum(["build", "package", "deploy"]).parse(name);
  // osls would take an empty variable for a value.
  const given: Environment = withoutEmpty(process.env);
  const features = featuresOf(given);
  const env: Environment =
    command === "package" ? { ...PLACEHOLDERS, ...(features.hasTms && TMS_PLACEHOLDERS), ...given, ...OFFLINE } : given;
  const settings = command === "build" ? undefined : readParameters(env);
  if (command === "deploy" && settings && !settings.API_CONCURRENCY) {
    const cap = await apiConcurrency(new LambdaClient({ region: settings.AWS_REGION }), settings.STAGE, features);
    if (cap === undefined) console.warn(UNCAPPED);
    env.API_CONCURRENCY = cap?.toString();
  }
  await buildStack(features);
  if (command === "build") await buildGate();
  else {
    const osls = createRequire(import.meta.url).resolve("osls/bin/serverless.js");
    process.exitCode = spawnSync(process.execPath, [osls, command, ...rest], { env, stdio: "inherit" }).status ?? 1;
  }
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
