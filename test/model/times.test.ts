import fc from "fast-check";
import { expect, test } from "vitest";
import { iso, parseTime, timeSchema } from "../../lib/base/time.ts";
import { dateSchema } from "../../lib/model/catalog/schema.ts";
import { eventReader } from "../../lib/model/usage/event.ts";

const read = eventReader({ field: "timestamp", zone: "UTC", required: true });
const stampOf = (json) => read(Buffer.from(`{"uuid":1,"client":"c","aToken":1,"timestamp":${json}}`), 0).stampedAt;

test.each([
  ["99999999999", "5138-11-16T09:46:39.000Z"],
  ["100000000000", "1973-03-03T09:46:40.000Z"],
  ["99999999999999", "5138-11-16T09:46:39.999Z"],
  ["100000000000000", "1973-03-03T09:46:40.000Z"],
  ["99999999999999999", "5138-11-16T09:46:39.999Z"],
  ["100000000000000000", "1973-03-03T09:46:40.000Z"],
  ["1799143201250000", "2027-01-05T10:00:01.250Z"],
  ["1799193599999999999", "2027-01-05T23:59:59.999Z"],
  ["1799193599.999999999", "2027-01-05T23:59:59.999Z"],
  ["1.79914320125e+18", "2027-01-05T10:00:01.250Z"],
  ["1.7991432012500001e+18", "2027-01-05T10:00:01.250Z"],
])("the epoch time %s is %s, as a number and as text", (epoch, time) => {
  expect([epoch, `"${epoch}"`].map((json) => iso(stampOf(json)))).toEqual([time, time]);
});

test("every nanosecond and microsecond belongs to its own millisecond", () => {
  const property = fc.property(fc.integer({ min: 1e11, max: 1e13 }), fc.integer({ min: 0, max: 999_999 }), (ms, ns) => {
    const fraction = String(ns).padStart(6, "0");
    expect([stampOf(`${ms}${fraction}`), stampOf(`${ms}${fraction.slice(0, 3)}`)]).toEqual([ms, ms]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([
  ["31.01.2027 10:00", "2027-01-31T07:00:00.000Z"],
  ["05.01.2027 9:00:01,250", "2027-01-05T06:00:01.250Z"],
  ["5 Jan 2027", "2027-01-04T21:00:00.000Z"],
  ["05-JAN-2027 10:00:01.250", "2027-01-05T07:00:01.250Z"],
  ["January 5, 2027, 12:30 AM", "2027-01-04T21:30:00.000Z"],
  ["Tue, 05 Jan 2027 10:00:00 GMT", "2027-01-05T10:00:00.000Z"],
  ["05/Jan/2027:10:00:00 +0100", "2027-01-05T09:00:00.000Z"],
  ["31/01/2027 10:00", "2027-01-31T07:00:00.000Z"],
  ["1/31/2027 1:00:00 PM", "2027-01-31T10:00:00.000Z"],
  ["02/02/2027 12:00 pm", "2027-02-02T09:00:00.000Z"],
  ["2027-01-05 9:00", "2027-01-05T06:00:00.000Z"],
])("%j, read in Moscow, is %s", (text, time) => expect(iso(parseTime(text, "Europe/Moscow"))).toBe(time));

test.each(["01/02/2027", "1-2-2027 10:00"])("%j is refused as ambiguous", (text) => {
  expect(timeSchema("UTC").safeParse(text).error.issues[0].message).toContain("ambiguous");
});

test.each([
  "31.02.2027",
  "01.31.2027",
  "31.01.27",
  "5 Foo 2027",
  "5 Jan 2027 13:00 AM",
  "5 Jan 2027 10:00 MSK",
  "1.79914E+15",
])("%j is no time", (text) => expect(parseTime(text, "UTC")).toBeUndefined());

test.each([46388, "46388", 46388.5, " 46388.41666666666667", "46388,5"])("%j is refused as a serial date", (value) => {
  for (const schema of [timeSchema("UTC"), dateSchema])
    expect(schema.safeParse(value).error.issues[0].message).toContain("spreadsheet's serial date");
});

test.each([20270131, "20270131"])("%j is not taken for a time in 1970", (value) => {
  expect(timeSchema("UTC").safeParse(value).error.issues[0].message).toContain("eight digits");
});
