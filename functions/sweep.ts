import { awsPlatform } from "../lib/aws-platform.ts";
import { awsBroker, awsTms } from "../lib/aws-receivers.ts";
import { sweepHandler } from "../lib/handlers/sweep.ts";

export const handler = sweepHandler(awsPlatform(), awsTms(), awsBroker());
