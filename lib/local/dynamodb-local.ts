import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { setTimeout } from "node:timers/promises";
import { DynamoDBClient, type DynamoDBClientConfig } from "@aws-sdk/client-dynamodb";
import { isLoopback } from "../base/loopback.ts";
import { awsClientConfig } from "../platform/aws-client.ts";
import { freePort } from "./free-port.ts";

export interface Running {
  endpoint: string;
  stop(): Promise<void>;
}

const START_TIMEOUT_MS = 60_000;
const NEEDS_JAVA =
  "DynamoDB Local needs Java 17 or later. Install it (Debian or Ubuntu: apt install openjdk-17-jre-headless; " +
  "macOS: brew install --cask temurin; Windows: winget install Microsoft.OpenJDK.17) and put `java` on the PATH.";

/** For a DynamoDB Local that this process did not start. It is part of the name under which the user's tables are kept. */
export const PUBLIC_KEY_ID = "local";

/**
 * By endpoint, for each one that we run. DynamoDB Local listens on every interface and checks no signature, but it
 * keeps each access key id's tables apart, so a secret id is what keeps others out.
 */
const keyIds = new Map<string, string>();

/** The deployed settings, for an AWS client that can reach nothing but this endpoint. */
export function localClientConfig(
  endpoint: string,
): Pick<DynamoDBClientConfig, "endpoint" | "region" | "credentials" | "requestHandler"> {
  if (!isLoopback(endpoint))
    throw new Error("AWS_ENDPOINT_URL_DYNAMODB must be on loopback: local runs never reach AWS.");
  process.env.AWS_EC2_METADATA_DISABLED = "true";
  return {
    ...awsClientConfig(),
    endpoint,
    region: "us-east-1",
    credentials: { accessKeyId: keyIds.get(endpoint) ?? PUBLIC_KEY_ID, secretAccessKey: "local" },
  };
}

export function localClient(endpoint: string): DynamoDBClient {
  return new DynamoDBClient(localClientConfig(endpoint));
}

function jarPath(): string {
  try {
    return createRequire(import.meta.url).resolve("amplify-dynamodb-simulator/emulator/DynamoDBLocal.jar");
  } catch (cause) {
    throw new Error("DynamoDB Local is not installed. Run: npm install amplify-dynamodb-simulator", { cause });
  }
}

/** Starts an empty, in-memory DynamoDB Local on a free port. It ends when we do, and by default only we can read it. */
export async function startDynamoDbLocal(
  keyId: string = randomBytes(16).toString("hex"),
  javaOptions: string[] = [],
): Promise<Running> {
  const port = await freePort();
  const endpoint = `http://127.0.0.1:${port}`;
  const options = ["-inMemory", "-disableTelemetry", "-port", port];
  const child = spawn("java", [...javaOptions, "-jar", jarPath(), ...options], {
    cwd: tmpdir(),
    stdio: ["ignore", "ignore", "pipe"],
  });
  let errors = "";
  child.stderr.on("data", (chunk) => {
    errors = `${errors}${chunk}`.slice(-2000);
  });
  // Its input closes however we end, even by `kill -9`, which no exit hook would see.
  const orphanKiller = `process.stdin.on("close", () => process.kill(${child.pid}, "SIGKILL")).resume()`;
  const watchdog = spawn(process.execPath, ["-e", orphanKiller], { stdio: ["pipe", "ignore", "ignore"] });
  keyIds.set(endpoint, keyId);
  let ended = false;
  const closed = once(child, "close")
    .catch(() => undefined)
    .then(() => {
      ended = true;
      keyIds.delete(endpoint);
      watchdog.kill("SIGKILL");
    });
  const stop = (): Promise<void> => {
    child.kill("SIGKILL");
    return closed;
  };
  for (const giveUpAt = Date.now() + START_TIMEOUT_MS; !ended && Date.now() < giveUpAt; await setTimeout(50)) {
    const answer = await fetch(endpoint, { signal: AbortSignal.timeout(START_TIMEOUT_MS) })
      .then((response) => response.text())
      .catch(() => undefined);
    if (answer !== undefined) return { endpoint, stop };
  }
  await stop();
  throw new Error(`DynamoDB Local did not start. ${NEEDS_JAVA}\n${errors}`.trim());
}
