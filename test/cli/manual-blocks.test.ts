import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { acme, CENTURY } from "../support/samples.ts";
import { service } from "../support/service.ts";

test("the caller reads block's --message, and blocks, history and check show its --note", async () => {
  const dev = await service({ STAGE: randomUUID() }, acme({ quotas: [CENTURY] }));
  const blocked = await dev.run("block acme --note ticket-4411 --message Sorry.");
  expect(blocked.stdout).toBe("Blocked license acme. Callers read: Sorry.\n");
  expect((await dev.api.call("check", { body: { client: "bot" } })).block.message).toBe("Sorry.");
  for (const command of ["blocks", "history acme"]) expect((await dev.run(command)).stdout).toContain("ticket-4411");
  expect((await dev.run("check bot")).stdout).toContain(
    "Refused. Blocked license acme. Callers read: Sorry.\nPrivate note on license acme: ticket-4411",
  );
});
