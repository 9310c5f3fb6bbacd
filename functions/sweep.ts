import { sweepHandler } from "../lib/handlers/sweep.ts";
import { awsPlatform } from "../lib/platform/aws.ts";
import { awsBroker, awsTms } from "../lib/platform/aws-receivers.ts";

export const handler = sweepHandler(awsPlatform(), process.env.TMS_URL ? awsTms() : undefined, awsBroker());
