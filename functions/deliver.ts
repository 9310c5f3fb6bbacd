import * as z from "zod";
import { awsPlatform } from "../lib/aws-platform.ts";
import { awsBroker, awsTms } from "../lib/aws-receivers.ts";
import { deliverHandler } from "../lib/handlers/deliver.ts";
import { middlewareCourier } from "../lib/service/middleware-courier.ts";
import { tmsCourier } from "../lib/service/tms-courier.ts";
import { readSettings } from "../lib/settings.ts";
import { RECEIVERS } from "../lib/store/schema.ts";

// Deployed once per receiver, so that each has its own stream mapping, time and role.
const { RECEIVER } = readSettings(z.object({ RECEIVER: z.enum(RECEIVERS) }));

export const handler = deliverHandler(awsPlatform(), (core) =>
  RECEIVER === "tms" ? tmsCourier(core, awsTms()) : middlewareCourier(core, awsBroker()),
);
