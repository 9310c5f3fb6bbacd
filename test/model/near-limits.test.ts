import { expect, test } from "vitest";
import { MemoryLicense } from "../support/memory-license.ts";
import { event, perToken } from "../support/samples.ts";

/** Whether counting one more event of token t asks for that token's totals. */
function readsToken(license) {
  const keys = [];
  license.cells = (book, key) => keys.push(key) && MemoryLicense.prototype.cells.call(license, book, key);
  license.send(event({ tokenId: "t" }));
  return keys.includes("t1:t");
}

test("a token's totals are read once its license has reached the token's limit, or a warning of it", () => {
  const license = new MemoryLicense({ warnAt: [50], rules: [perToken({ aToken: 100 }, { interval: "day" })] });
  license.send(event({ aToken: 48 }));
  expect([readsToken(license), readsToken(license)]).toEqual([false, true]);
});

test.each(["quota", "hour"])(
  "a refund to the license alone does not hide that a token reaches its %s limit",
  (interval) => {
    const license = new MemoryLicense({ rules: [perToken({ aToken: 100 }, { interval })] });
    license.send(event({ tokenId: "t", aToken: 99 }));
    license.adjust({ aToken: -99 });
    expect(license.send(event({ tokenId: "t" })).blockChanges.size).toBe(1);
  },
);

test("a period from before refunds were noted has its totals read, and the next one need not", () => {
  const quotas = [{ id: "d", from: "2027-01-01", every: "day" }];
  const license = new MemoryLicense({ quotas, rules: [perToken({ aToken: 100 })] });
  license.head.callsKeptAfter = license.now;
  expect(readsToken(license)).toBe(true);
  license.goTo("2027-01-06");
  expect(readsToken(license)).toBe(false);
});
