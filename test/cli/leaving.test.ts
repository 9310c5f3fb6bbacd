import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { acme, event } from "../support/samples.ts";
import { service } from "../support/service.ts";

test("erase and delete ask first, and do nothing without a yes", async () => {
  const rules = [{ limits: [{ interval: "month", per: { field: "user" }, max: { requests: 1 } }] }];
  const { api, run } = await service({ STAGE: randomUUID() }, acme({ quotas: [], rules }));
  await api.call("ingest", { body: { rows: [JSON.stringify(event({ user: "a=b", timestamp: Date.now() }))] } });

  expect(await run("erase acme --key user=a=b")).toMatchObject({ code: 1, stderr: expect.stringContaining("--yes") });
  expect(await run("erase acme --key user=a=b", "y\n")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("1 counter, 0 calls, 1 block"),
  });
  expect((await run("erase acme --key client=bot --yes")).code).toBe(2);

  expect((await run("delete acme", "no\n")).code).toBe(1);
  expect((await api.call("listLicenses")).items).toHaveLength(1);
  expect(await run("delete acme --yes")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("claims them: bot."),
  });
  expect((await api.call("listLicenses")).items).toEqual([]);
});
