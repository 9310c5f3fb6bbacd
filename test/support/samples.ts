import { randomUUID } from "node:crypto";

export const NOW = Date.parse("2027-01-05T10:00:00Z");
export const YEAR = { id: "y27", from: "2027-01-01", until: "2028-01-01" };
/** For whatever runs on the real clock. */
export const CENTURY = { id: "century", from: "2020-01-01", until: "2120-01-01" };

export const acme = (parts = {}) => ({ id: "acme", quotas: [YEAR], consumers: [{ id: "bot" }], ...parts });
export const perToken = (max, limit = {}) => ({ token: "*", limits: [{ max, ...limit }] });
export const event = (parts = {}) => ({ uuid: randomUUID(), client: "bot", aToken: 1, ...parts });

const bytesOf = (row) =>
  Buffer.isBuffer(row) ? row : Buffer.from(typeof row === "string" ? row : JSON.stringify(row));
export const messages = (rows) => rows.map((row) => ({ content: bytesOf(row) }));
export const jsonLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
