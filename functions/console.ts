import { consoleHandler } from "../lib/handlers/console.ts";
import { awsPlatform } from "../lib/platform/aws.ts";

// The zip has the pages in this folder, beside the bundle.
export const handler = consoleHandler(awsPlatform(), "page");
