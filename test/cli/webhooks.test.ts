import { expect, test } from "vitest";
import { linesOf } from "../support/in-process.ts";
import { acme, NOW } from "../support/samples.ts";
import { servedStack } from "../support/served-stack.ts";
import { answering, receiver } from "../support/webhooks.ts";

const stack = await servedStack(NOW);
await stack.put(acme({ labels: { region: "emea" } }));

test("an endpoint is added, tried, shown while it fails, and removed", async () => {
  const endpoint = await receiver((response) => response.end("thanks"));
  const { host } = new URL(endpoint.url);
  const add = `webhook add alerts ${endpoint.url}/hidden --types Quota.Blocked,quota.lifted --label region=emea`;
  expect((await stack.run(add)).stdout).toMatch(/not shown again: {2}whsec_\S{44}\n/);
  expect((await stack.run(add)).stdout).toContain("It keeps its secret and its backlog.");
  expect(await stack.run("webhook test alerts")).toMatchObject({
    code: 0,
    stdout: "Delivered. The endpoint answered 200: thanks\n",
  });
  expect(endpoint.bodies()).toMatchObject([{ type: "quota.warning", data: { license: "sample" } }]);

  endpoint.respond = (response) => response.writeHead(500).write("x".repeat(20_000));
  expect(await stack.run("webhook test alerts")).toMatchObject({
    code: 1,
    stdout: `Not delivered. The endpoint answered 500: ${"x".repeat(500)}…\n`,
  });

  endpoint.respond = answering(500);
  await stack.api.call("block", { body: { scope: { license: "acme" }, note: "n" } });
  await stack.runTo(NOW + 180_000);
  expect((await stack.run("status")).stdout).toContain("has had messages waiting since 2027-01-05 10:00:00Z");
  await stack.sendWebhooks();
  const lines = [
    "Webhook Host Format Types Labels Undelivered Oldest",
    `alerts ${host} standard quota.blocked, quota.lifted region=emea 1 2027-01-05 10:00:00Z`,
    "Webhook alerts has been failing since 2027-01-05 10:03:00Z. Answered 500.",
  ];
  expect(linesOf((await stack.run("webhook list")).stdout)).toEqual(lines);
  expect(linesOf((await stack.run("status")).stdout)).toEqual(expect.arrayContaining(lines));

  expect((await stack.run("webhook remove alerts")).code).toBe(0);
  expect((await stack.run("webhook list")).stdout).toBe("There are no webhooks.\n");
});

test.each([
  ["add https://localhost/hidden alerts", 2, "id: must be 1 to 64 letters"],
  ["add alerts https://localhost/hidden --types blocked", 2, "--types: must be one of quota.warning"],
  ["add alerts https://localhost/hidden --label region", 2, "--label: must be name=value"],
  ["add alerts ftp://localhost/hidden", 1, "url: must be https"],
  ["test nobody", 1, "There is no webhook nobody."],
  ["remove nobody", 1, "There is no webhook nobody."],
])("webhook %s is refused with its cause", async (args, code, cause) => {
  const result = await stack.run(`webhook ${args}`);
  expect(result).toMatchObject({ code, stderr: expect.stringContaining(cause) });
  expect(result.stderr).not.toContain("hidden");
});
