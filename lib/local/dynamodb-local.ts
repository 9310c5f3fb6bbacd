import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import {
  CreateTableCommand,
  DescribeTableCommand,
  DynamoDBClient,
  type DynamoDBClientConfig,
  ResourceInUseException,
} from "@aws-sdk/client-dynamodb";
import { TABLES } from "../../infra/tables.ts";
import { isLoopback, listen } from "../base/network.ts";
import { messageOf } from "../base/refusal.ts";
import { awsClientConfig } from "../platform/aws-client.ts";
import type { Tables } from "../store/schema.ts";

export async function freePort(): Promise<string> {
  const probe = createServer();
  const { port } = new URL(await listen(probe, 0));
  await once(probe.close(), "close");
  return port;
}

export interface DynamoDbLocal {
  endpoint: string;
  stop(): Promise<void>;
}

const START_TIMEOUT_MS = 60_000;
const NEEDS_JAVA =
  "DynamoDB Local needs Java 17 or later. Install it (Debian or Ubuntu: apt install openjdk-17-jre-headless; " +
  "macOS: brew install --cask temurin; Windows: winget install Microsoft.OpenJDK.17) and put `java` on the PATH.";

/**
 * The access key id for a DynamoDB Local that this process did not start. DynamoDB Local files tables under the id, so
 * changing it would hide the user's existing tables.
 */
export const PUBLIC_KEY_ID = "local";

/**
 * The access key id of each DynamoDB Local that we started, by endpoint. DynamoDB Local listens on every interface and
 * checks no signature, but it keeps the tables of each id apart, so a secret id keeps others out.
 */
const keyIds = new Map<string, string>();

/** The AWS client settings of a deployment, but with a loopback endpoint and dummy credentials. */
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

function secretKeyId(): string {
  return randomBytes(16).toString("hex");
}

/** Starts a DynamoDB Local that keeps its tables in `folder`, with the access key id under which they are filed. */
export async function startDynamoDbLocalIn(folder: string): Promise<DynamoDbLocal> {
  const keyFile = join(folder, "access-key-id");
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    if (!existsSync(keyFile)) await writeFile(keyFile, secretKeyId(), { mode: 0o600 });
  } catch (cause) {
    throw new Error(`Cannot keep data in ${folder}: ${messageOf(cause)}.`, { cause });
  }
  return startDynamoDbLocal((await readFile(keyFile, "utf8")).trim(), [], ["-dbPath", resolve(folder)]);
}

/**
 * Starts a DynamoDB Local on a free port, by default empty and in memory. It ends with this process. The default
 * `keyId` is random, so that no other process can read its tables.
 */
export async function startDynamoDbLocal(
  keyId = secretKeyId(),
  javaOptions: string[] = [],
  storage = ["-inMemory"],
): Promise<DynamoDbLocal> {
  const port = await freePort();
  const endpoint = `http://127.0.0.1:${port}`;
  const options = [...storage, "-disableTelemetry", "-port", port];
  const child = spawn("java", [...javaOptions, "-jar", jarPath(), ...options], {
    cwd: tmpdir(),
    stdio: ["ignore", "ignore", "pipe"],
  });
  let errors = "";
  child.stderr.on("data", (chunk) => {
    errors = `${errors}${chunk}`.slice(-2000);
  });
  // A watchdog process kills Java when its standard input closes, which happens however this process ends. An exit hook
  // would miss `kill -9`, and leave Java running.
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

/** Creates each missing table as a deployment defines it. Returns the ARN of the blocks table's stream. */
export async function createTables(client: DynamoDBClient, tables: Tables): Promise<string> {
  for (const role of ["ledger", "blocks"] as const) {
    await client.send(new CreateTableCommand({ ...TABLES[role], TableName: tables[role] })).catch((error) => {
      if (!(error instanceof ResourceInUseException)) throw error;
    });
  }
  const { Table } = await client.send(new DescribeTableCommand({ TableName: tables.blocks }));
  if (!Table?.LatestStreamArn) throw new Error(`Table ${tables.blocks} exists, but has no stream.`);
  return Table.LatestStreamArn;
}
