import { awsPlatform } from "../lib/aws-platform.ts";
import { tmsCallbackHandler } from "../lib/handlers/tms-callback.ts";

export const handler = tmsCallbackHandler(awsPlatform());
