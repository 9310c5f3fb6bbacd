import { expect, test } from "vitest";
import { readTypedAmount } from "../../lib/present/typed-amount.ts";

const [ENGLISH, GERMAN] = [["en-GB"], ["en-US", "de-DE"]];

test.each([
  ["1,000,000", "1000000", "1000000"],
  ["1\u202f000\u00a0000", "1000000", "1000000"],
  ["1’000’000.25", "1000000.25", "1000000.25"],
  [" 1.5 m ", "1500000", "1500000"],
  ["20K", "20000", "20000"],
  ["0.125", "0.125", "0.125"],
  ["500.0000", "500", "500"],
  ["123456789012.000000001", "123456789012.000000001", "123456789012.000000001"],
  ["500.000", "500", undefined],
  ["1,500", "1500", undefined],
  ["1.500M", "1500000", undefined],
  ["1,5", undefined, "1.5"],
  ["1.000.000,5", undefined, "1000000.5"],
])("%j is %s to a reader of English, and %s to one who also reads German", (typed, inEnglish, inGerman) => {
  expect([ENGLISH, GERMAN].map((languages) => readTypedAmount(typed, languages).amount)).toEqual([inEnglish, inGerman]);
});

test.each(["", "M", ".", "-5", "1,00,0", "1,000 000,000", "10 00", "5 tokens", "1MM"])("%j is no amount", (typed) => {
  expect(readTypedAmount(typed, GERMAN)).toEqual({ fault: expect.stringContaining("Write a number") });
});
