import { webhooksHandler } from "../lib/handlers/webhooks.ts";
import { awsPlatform } from "../lib/platform/aws.ts";

export const handler = webhooksHandler(awsPlatform(), fetch);
