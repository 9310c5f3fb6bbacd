import * as z from "zod";
import type { Amount } from "../../base/amount.ts";

/** The figures of a period that can still change after its statement. */
export const FIGURES = ["used", "fromGrants", "overage", "billable"] as const;
export type Figures<T = Amount> = Record<(typeof FIGURES)[number], T>;

export function figuresFrom<T>(valueFor: (name: keyof Figures) => T): Figures<T> {
  return {
    used: valueFor("used"),
    fromGrants: valueFor("fromGrants"),
    overage: valueFor("overage"),
    billable: valueFor("billable"),
  };
}

export const figuresSchema = z.object(figuresFrom(() => z.string()));

export const statementSchema = z
  .object({
    license: z.string(),
    number: z.int().describe("From 1 in each license, with no gaps."),
    date: z.string().describe("The period's last day. With no period, the last day of the range that was closed."),
    period: z.string().nullable().describe("Null in a statement of corrections alone, whose own amounts are 0."),
    from: z.string().nullable(),
    until: z.string().nullable(),
    timezone: z.string().describe("The calendar of `date` and of the period."),
    issuedAt: z.string(),
    by: z.string(),
    allowance: z.string().nullable().describe("Null for no cap, or no period."),
    carriedIn: z.string(),
    used: z.string(),
    fromGrants: z.string(),
    overage: z.string(),
    billable: z.string().describe("The part of `overage` that the quota allows."),
    unused: z.string(),
    corrections: z
      .array(z.object({ period: z.string(), ...figuresSchema.shape }))
      .describe("The signed differences of other periods from what had been stated of them."),
  })
  .meta({ id: "Statement" });
export type Statement = z.output<typeof statementSchema>;

/**
 * What a statement says of one period: its own, or one that it corrects. An edit can change a period's id, so the
 * period is named by its start and by the books that held its usage.
 */
export interface StatedPart extends Figures {
  from: number;
  books: string[];
}

/** A statement as it is stored. */
export interface Issued {
  statement: Statement;
  parts: StatedPart[];
}
