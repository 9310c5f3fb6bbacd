import { expect, onTestFinished, test } from "vitest";
import { addDays } from "../../lib/base/calendar.ts";
import { DAY_MS } from "../../lib/base/time.ts";
import { allItems } from "../../lib/contract/client.ts";
import { pastCalls } from "../../lib/local/demo/calls.ts";
import { customersAt, licenseOf } from "../../lib/local/demo/customers.ts";
import { GRANTS, playPast, startDemo } from "../../lib/local/demo/demo.ts";
import { startDynamoDbLocal } from "../../lib/local/dynamodb-local.ts";
import { createSteppedStack } from "../../lib/local/stepped.ts";
import { candidate, verdict } from "../../lib/model/blocks/block.ts";
import { scopesOfCall } from "../../lib/service/enforce/check.ts";
import { quota } from "../support/cli.ts";
import { MemoryLicense } from "../support/memory-license.ts";
import { secretOf } from "../support/visitors.ts";

const overview = async (api) =>
  Object.fromEntries((await allItems(api.pages("overview"))).map((row) => [row.license.split("-")[0], row]));

async function expectTheStory(api) {
  const rows = await overview(api);
  const blocked = Object.entries(rows).filter(([, { block }]) => block);
  expect(Object.fromEntries(blocked.map(([id, { block }]) => [id, `${block.action}: ${block.reason}`]))).toEqual({
    harrowgate: "block: Quota exceeded",
    junipeak: "block: Quota expired",
    larkstone: "throttle: Quota exceeded",
    mossvale: "monitor: Quota exceeded",
  });
  for (const { runsOutOn, today } of [rows.cobaltine, rows.glasswing])
    expect(runsOutOn >= today && runsOutOn <= addDays(today, 10), runsOutOn).toBe(true);
  expect(Number(rows.brightmoor.quota.balance.overage)).toBeGreaterThan(0);
  expect(Number(rows.dunmarsh.quota.balance.carriedIn)).toBeGreaterThan(0);
  expect(rows.kestrelon.left).toBeNull();
  for (const id of ["alderwick", "dunmarsh", "elmspire", "fernhollow"]) expect(rows[id].blocks.count, id).toBe(1);
  const { today } = rows.northquill;
  const params = { license: "northquill-insurance", from: addDays(today, -60), until: today, by: ["day"] };
  expect(await allItems(api.pages("report", { params }))).toHaveLength(60);
  const statements = await allItems(api.pages("listStatements", { params: { license: "brightmoor-retail" } }));
  expect(statements.map(({ corrections }) => corrections.map(({ used }) => used))).toEqual([[], ["4500000"]]);
  const byUser = await allItems(api.pages("report", { params: { ...params, by: ["field:user"] } }));
  expect(byUser.filter((row) => row["field:user"])).toHaveLength(5);
  expect((await api.call("status")).parked.count).toBe(3);
}

test("the demo tells its story, and its traffic goes on except where it is blocked", { tags: ["slow"] }, async () => {
  const demo = await startDemo({ environment: {}, port: 0 });
  onTestFinished(demo.stop);
  const { api } = demo.stack;
  const headers = { authorization: `Link ${secretOf(demo.link)}` };
  expect(await (await fetch(new URL("api/v1/customer", demo.link), { headers })).json()).toMatchObject({
    name: "Elmspire Health",
  });
  const before = await overview(api);
  await expectTheStory(api);
  // The last customer's turn comes after those of the blocked ones.
  await expect.poll(async () => (await overview(api)).northquill.quota.used).not.toBe(before.northquill.quota.used);
  const after = await overview(api);
  for (const id of ["harrowgate", "junipeak"]) expect(after[id].quota.used).toBe(before[id].quota.used);
});

test.for(["2027-03-01T00:00:00Z", "2028-04-17T23:30:00Z"])(
  "the story holds at %s",
  { tags: ["slow"] },
  async (time) => {
    const now = Date.parse(time);
    const { endpoint, stop } = await startDynamoDbLocal();
    onTestFinished(stop);
    const options = { endpoint, environment: { LOG_LEVEL: "ERROR" } };
    await playPast(options, customersAt(now), now);
    const stack = await createSteppedStack(options, now);
    onTestFinished(stack.close);
    await expectTheStory(stack.api);
  },
);

// Only the weekdays and the months' lengths differ from date to date.
test.for([
  "2027-01-02T09:00Z",
  "2027-02-28T23:30Z",
  "2027-03-01T00:00Z",
  "2027-03-30T12:00Z",
  "2027-08-18T15:00Z",
  "2028-03-16T06:00Z",
  "2028-11-17T20:00Z",
])("at %s no call of the past would have been refused, and the licenses differ in how many they made", (time) => {
  const now = Date.parse(time);
  const counts = customersAt(now).map((customer) => {
    const calls = pastCalls(customer, now);
    const license = new MemoryLicense({ ...licenseOf(customer), id: "acme" }, `${customer.calendar.date(-61)}T00:00Z`);
    const grants = GRANTS.filter(({ license }) => license === customer.id);
    for (const call of calls) {
      const isDue = ({ daysAgo = Infinity }) => now - daysAgo * DAY_MS <= Date.parse(call.timestamp);
      while (grants[0] && isDue(grants[0])) {
        const { id, millions } = grants.shift();
        license.grant({ id, aToken: millions * 1e6 });
      }
      license.now = Date.parse(call.timestamp);
      const blocks = scopesOfCall(license, call, call).flatMap((s) => license.blockOn(s) ?? []);
      expect(verdict(blocks.map(candidate), license.now), call.uuid).toMatchObject({ allowed: true });
      license.send(call);
    }
    license.goTo(time);
    expect(license.blockOn() !== null, customer.id).toBe(/^(harrowgate|junipeak|larkstone|mossvale)/.test(customer.id));
    return calls.length;
  });
  expect(new Set(counts).size).toBeGreaterThan(counts.length - 3);
});

test.for([
  [["--catalog", "docs/examples/catalog.yaml"], {}, "does not go with --catalog"],
  [[], { AMQP_URL: "amqp://127.0.0.1:9" }, "Unset AMQP_URL."],
  [[], { TMS_URL: "http://127.0.0.1:9", AWS_ENDPOINT_URL_DYNAMODB: "http://127.0.0.1:9" }, "Unset TMS_URL, AWS_"],
])("the demo refuses %j %j", async ([args, env, message]) => {
  const { code, stderr } = await quota(["dev", "--demo", ...args], { env });
  expect(code).toBe(2);
  expect(stderr).toContain(message);
});
