import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { LambdaClient } from "@aws-sdk/client-lambda";
import * as z from "zod";
import { messageOf } from "../lib/base/refusal.ts";
import { buildGate, buildStack } from "./build.ts";
import { apiConcurrency } from "./concurrency.ts";
import { PLACEHOLDERS, readParameters, TMS_PLACEHOLDERS } from "./parameters.ts";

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
  // osls would take an empty one for a value.
  const given = { ...process.env, API_CONCURRENCY: process.env.API_CONCURRENCY || undefined };
  const hasTms = Boolean(process.env.TMS_URL);
  const env =
    command === "package" ? { ...PLACEHOLDERS, ...(hasTms && TMS_PLACEHOLDERS), ...given, ...OFFLINE } : given;
  const settings = command === "build" ? undefined : readParameters(env);
  if (command === "deploy" && settings && !settings.API_CONCURRENCY) {
    const cap = await apiConcurrency(new LambdaClient({ region: settings.AWS_REGION }), settings.STAGE);
    if (cap === undefined) console.warn(UNCAPPED);
    env.API_CONCURRENCY = cap?.toString();
  }
  await buildStack({ hasTms });
  if (command === "build") await buildGate();
  else {
    const osls = createRequire(import.meta.url).resolve("osls/bin/serverless.js");
    process.exitCode = spawnSync(process.execPath, [osls, command, ...rest], { env, stdio: "inherit" }).status ?? 1;
  }
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
