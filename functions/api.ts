import { awsPlatform } from "../lib/aws-platform.ts";
import { apiHandler } from "../lib/handlers/api.ts";

export const handler = apiHandler(awsPlatform());
