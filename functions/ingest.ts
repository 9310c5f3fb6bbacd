import { awsPlatform } from "../lib/aws-platform.ts";
import { ingestHandler } from "../lib/handlers/ingest.ts";

export const handler = ingestHandler(awsPlatform());
