import type { APIGatewayProxyStructuredResultV2 } from "aws-lambda";
import { createApp } from "../api/app.ts";
import { createCore, type Platform } from "../service/core.ts";
import { httpHandler } from "./http.ts";
import type { Handler } from "./lambda.ts";

/** Every route that leads here needs IAM, so API Gateway has already applied the caller's policy. */
export function apiHandler(platform: Platform): Handler<APIGatewayProxyStructuredResultV2> {
  const core = createCore(platform);
  const app = createApp(core, platform.environment, async ({ signer = "local" }) => ({ by: signer, role: "iam" }));
  return httpHandler(core, app.fetch);
}
