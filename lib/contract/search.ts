import * as z from "zod";

export const matchSchema = z.object({
  license: z.string(),
  name: z.string().optional(),
  timezone: z.string(),
  consumer: z.string(),
  client: z.string().describe("The client that was searched for, or else the consumer's first."),
  token: z.string().optional().describe("Set if the text is a token of this license."),
});
export type Match = z.output<typeof matchSchema>;
