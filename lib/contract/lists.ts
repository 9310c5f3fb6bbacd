import * as z from "zod";

// Pages of the API's lists.

export function listOf<T extends z.ZodType>(
  item: T,
): z.ZodObject<{ items: z.ZodArray<T>; next: z.ZodNullable<z.ZodString> }> {
  return z.object({ items: z.array(item), next: z.string().nullable() });
}

export const unreadableSchema = z
  .array(z.object({ license: z.string().nullable(), detail: z.string() }))
  .optional()
  .describe("What was left out because it cannot be read. Absent if nothing was.");
export type Unreadable = NonNullable<z.output<typeof unreadableSchema>>[number];

/**
 * A page of a list that covers many licenses. A license that cannot be read is named in `unreadable`, and does not fail
 * the page.
 */
export function listOfMany<T extends z.ZodType>(
  item: T,
): z.ZodObject<ReturnType<typeof listOf<T>>["shape"] & { unreadable: typeof unreadableSchema }> {
  return z.object({ ...listOf(item).shape, unreadable: unreadableSchema });
}
