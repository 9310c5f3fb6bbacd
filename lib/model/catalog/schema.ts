import * as z from "zod";
import { type Amount, parseAmount } from "../../base/amount.ts";
import { BOUNDS } from "../../base/bounds.ts";
import { CALENDAR_INTERVALS, type Interval } from "../../base/calendar.ts";
import { fitsBytes, idSchema, numberSchema, scalar, textSchema, wordSchema } from "../../base/fields.ts";
import { parseDate, serialDateFault, zoneSchema } from "../../base/time.ts";
import { perSchema } from "./key.ts";
import { BUILT_IN_METERS, meterSchema } from "./meter.ts";
import { pastLimit } from "./sizes.ts";

export const NO_QUOTA = "none";
export const ANY = "*";
const LARGEST_LIMIT = 1e24;
const LIMIT_FORM = "must be 0, or a number from 0.000000001 to 10^24";
const SHORTEST_INTERVAL_SECONDS = 10;
const LONGEST_INTERVAL_SECONDS = 1e9;

/** A limit so small that it rounds to 0 would silently stop limiting. */
function parseLimit(value: string | number): Amount | undefined {
  const amount = parseAmount(value, 0, LARGEST_LIMIT);
  return amount === 0n && Number(value) !== 0 ? undefined : amount;
}

export const intervalSchema = scalar((value): Interval | undefined => {
  const text = String(value).trim().toLowerCase();
  const seconds = Number.isInteger(Number(text)) ? Number(text) : 0;
  if (seconds >= SHORTEST_INTERVAL_SECONDS && seconds <= LONGEST_INTERVAL_SECONDS) return seconds;
  return text === "quota" ? text : CALENDAR_INTERVALS.find((word) => word === text);
}, "must be quota, hour, day, week, month, or whole seconds from 10 to 10^9").default("quota");

const DATE_FORM =
  "must be a date that reads only one way, such as 2027-01-31 or 2027-01-31T09:00:00+03:00 (01/02/2027 is ambiguous)";
const dateFault = { error: ({ input }: { input: unknown }): string => serialDateFault(input) ?? DATE_FORM };
export const dateSchema = z.string(dateFault).refine((text) => parseDate(text, "UTC") !== undefined, dateFault);

function atMost<T extends z.ZodType>(count: number, what: string, item: T): z.ZodArray<T> {
  return z.array(item).max(count, pastLimit(count, what));
}

const RENEWALS = ["day", "week", "month", "quarter", "year"] as const;
export type Renewal = (typeof RENEWALS)[number];

function parseOverage(value: string | number): Amount | "unlimited" | undefined {
  return String(value).trim().toLowerCase() === "unlimited" ? "unlimited" : parseLimit(value);
}

/** The keys of a quota that a plan can give. */
export const quotaDefaultsSchema = z.strictObject({
  every: wordSchema([...RENEWALS, "none"]).optional(),
  aToken: scalar((value) => parseLimit(value) || undefined, "must be above 0, or absent for no cap").optional(),
  prepaid: z.boolean("must be true or false").optional(),
  carryOver: scalar(parseLimit, LIMIT_FORM).optional(),
  overage: scalar(parseOverage, `${LIMIT_FORM}, or unlimited`).optional(),
});
export type QuotaDefaults = z.output<typeof quotaDefaultsSchema>;

const quotaSchema = z.strictObject({
  id: idSchema.refine((id) => id !== NO_QUOTA, `"${NO_QUOTA}" is kept for usage outside any quota`),
  from: dateSchema,
  until: dateSchema.optional(),
  timezone: zoneSchema.optional(),
  ...quotaDefaultsSchema.shape,
});
export type OwnQuota = z.output<typeof quotaSchema>;

export const consumerSchema = z.strictObject({
  id: idSchema.refine((id) => id !== ANY, `"${ANY}" is kept for rules`),
  clients: z.array(idSchema).optional(),
  masterTokens: z.array(idSchema).default([]),
});

const nameSchema = z
  .string()
  .refine(
    (name) => /^\p{L}[\p{L}\p{N}_. -]*$/u.test(name) && fitsBytes(name, BOUNDS.nameBytes),
    `must be a letter, then letters, digits, spaces and _.- (up to ${BOUNDS.nameBytes} bytes)`,
  );

/** `tier: 1` and `trial: true` mean the text that was typed. */
const labelSchema = z
  .union([z.string(), z.number(), z.boolean()], "must be text")
  .transform(String)
  .pipe(textSchema(BOUNDS.idBytes));

export const labelsSchema = z.record(nameSchema, labelSchema);

const meterName = nameSchema.refine((name) => !BUILT_IN_METERS.includes(name), "is built in");

export const enforcementSchema = wordSchema(["block", "throttle", "monitor"]);
export type Enforcement = z.output<typeof enforcementSchema>;

const limitSchema = z.strictObject({
  interval: intervalSchema,
  per: perSchema.optional(),
  max: z
    .record(z.string(), scalar(parseLimit, LIMIT_FORM))
    .refine((max) => Object.keys(max).length > 0, "must name a meter"),
  enforcement: enforcementSchema.optional(),
});

export const selectorShape = {
  consumer: idSchema.optional(),
  token: idSchema.optional(),
  nexus: idSchema.optional(),
  group: idSchema.optional(),
};

export const ruleSchema = z.strictObject({
  ...selectorShape,
  deny: z.boolean("must be true or false").optional(),
  limits: atMost(BOUNDS.limitsPerRule, "limits in a rule", limitSchema).optional(),
});

const patternsSchema = z
  .array(idSchema, 'must be a list of patterns, such as ["claude-*"]')
  .min(1, "needs a pattern")
  .max(BOUNDS.patternsPerGroup, pastLimit(BOUNDS.patternsPerGroup, "patterns"));

/**
 * What a plan and a license can both set. Most defaults are applied after the two are merged, or they would override
 * the plan. `sizes.ts` limits the number of entries in each map.
 */
const settingsShape = {
  enforcement: enforcementSchema.optional(),
  throttle: z.strictObject({ requestsPerMinute: numberSchema(0.001, 1e9) }).optional(),
  timezone: zoneSchema.optional(),
  warnAt: atMost(BOUNDS.warnings, "percentages", numberSchema(0.001, 100)).optional(),
  groups: z.record(idSchema, patternsSchema).default({}),
  meters: z.record(meterName, meterSchema).default({}),
  optionalFields: atMost(BOUNDS.optionalFields, "optional fields", textSchema(BOUNDS.nameBytes)).optional(),
  keep: atMost(BOUNDS.keptFields, "kept fields", textSchema(BOUNDS.nameBytes)).optional(),
  rules: atMost(BOUNDS.rules, "rules", ruleSchema).default([]),
};

export const planSchema = z.strictObject({ id: idSchema, quota: quotaDefaultsSchema.optional(), ...settingsShape });

/**
 * The shape of one license, with a copy of its plan. Stored licenses are read with it too,
 * so a new refusal belongs in `faults.ts`.
 */
export const licenseSchema = z.strictObject({
  id: idSchema.refine((id) => id !== "." && id !== "..", "cannot stand in a URL"),
  name: labelSchema.optional(),
  labels: labelsSchema.default({}),
  plan: planSchema.optional(),
  quotas: atMost(BOUNDS.quotas, "quotas", quotaSchema).default([]),
  consumers: atMost(BOUNDS.consumers, "consumers", consumerSchema).default([]),
  ...settingsShape,
});

/** In a file, a license names its plan. */
export const catalogSchema = z.strictObject({
  $schema: z.string().optional(),
  plans: z.array(planSchema).optional(),
  licenses: z.array(licenseSchema.extend({ plan: idSchema.optional() })).optional(),
});
