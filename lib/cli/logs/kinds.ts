import { TOKEN_COUNTS } from "../../model/calls/details.ts";
import { fieldsNamedBy, type License, summedFields } from "../../model/catalog/license.ts";
import type { Rejection } from "../../model/usage/event.ts";

export interface LogRow {
  /** The row as JSON, whatever the format of its file. */
  bytes: Buffer;
  line: number;
  /** Set for a table's row that could not be made into JSON, and a row that could not be converted. */
  rejection?: Rejection;
}

/** The fields that a table's columns are matched to. */
interface WantedFields {
  names: string[];
  /** The fields that hold amounts, in which a decimal comma is accepted. */
  amounts: string[];
}

/** What a file of rows is expected to hold: usage events, corrected calls, grants or TMS reports. */
export interface LogKind {
  /** What the file should be, such as "a usage log", for the error if it is something else. */
  name: string;
  /** The fields for which a CSV or TSV file must have a column. */
  required: string[];
  /** A JSON file is accepted as this kind if any of its first rows has any of these fields. */
  identifyingFields: string[];
  /** Makes an unknown column an error. Otherwise a misspelt `until` would give a grant that never ends. */
  refusesOtherColumns?: true;
  /** The file may be a CSV that we printed, and that a spreadsheet has saved again. */
  mayBeOurCsv?: true;
  /** The optional fields to read. It is called only for CSV and TSV, since it may have to fetch the catalog. */
  otherFields(): Promise<WantedFields>;
  /** Changes the rows after they have been read. */
  convert?(rows: AsyncIterable<LogRow>): AsyncIterable<LogRow>;
}

/** How many rows may be held back before a file is refused as being of another kind. */
export const ROWS_TO_RECOGNISE = 200;

export const WHAT_TO_EXPORT = "JSON Lines (ClickHouse's JSONEachRow), JSON, or CSV or TSV with a header, in UTF-8";

/** The columns to read from a usage log depend on the licenses and the time field, which `context` supplies. */
export function usageLog(context: () => Promise<{ licenses: License[]; timeField: string }>): LogKind {
  return {
    name: "a usage log",
    required: ["uuid", "client", "aToken"],
    identifyingFields: ["client", "aToken"],
    async otherFields() {
      const { licenses, timeField } = await context();
      return {
        names: ["tokenId", "nexus", timeField, ...TOKEN_COUNTS, ...licenses.flatMap(fieldsNamedBy)],
        amounts: ["aToken", ...licenses.flatMap(summedFields)],
      };
    },
  };
}

/** A log of calls as they should have been: a usage log, or what `quota calls` prints. */
export function correctionLog(context: Parameters<typeof usageLog>[0]): LogKind {
  return {
    name: "a log of calls",
    required: ["uuid", "client"],
    mayBeOurCsv: true,
    identifyingFields: ["client", "aToken"],
    async otherFields() {
      const known = await context();
      const { names, amounts } = await usageLog(async () => known).otherFields();
      const meters = known.licenses.flatMap((license) => [...license.meters.keys()].map((name) => `meters.${name}`));
      const alsoNested = (fields: string[]): string[] => [...fields, ...fields.map((name) => `fields.${name}`)];
      return {
        names: ["aToken", "timestamp", ...alsoNested(names), ...meters],
        amounts: [...alsoNested([...amounts, ...TOKEN_COUNTS]), ...meters],
      };
    },
  };
}

export const GRANTS: LogKind = {
  name: "a list of grants",
  required: ["license", "id", "aToken", "note"],
  identifyingFields: ["license", "id"],
  refusesOtherColumns: true,
  otherFields: async () => ({ names: ["from", "until", "priority"], amounts: ["aToken"] }),
};

export const TOKEN_REPORTS: LogKind = {
  name: "a list of TMS reports",
  required: ["uuid", "status"],
  identifyingFields: ["status"],
  otherFields: async () => ({ names: ["reason"], amounts: [] }),
};
