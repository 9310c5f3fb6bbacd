import { expect, test } from "vitest";
import { linesOf } from "../support/in-process.ts";
import { acme, NOW } from "../support/samples.ts";
import { servedStack } from "../support/served-stack.ts";
import { WITH_LINKS } from "../support/visitors.ts";

const stack = await servedStack(NOW, WITH_LINKS);
await stack.put(acme());

test("a link is made, listed without its address, and revoked", async () => {
  const { id, url, ...others } = JSON.parse((await stack.run("link acme --json")).stdout);
  expect(others).toEqual({ expiresAt: "2027-02-04T10:00:00.000Z" });
  expect(await stack.run(`unlink acme ${url}`)).toMatchObject({
    code: 2,
    stderr: expect.not.stringContaining("secret"),
  });
  expect(await stack.run(`unlink acme ${id}`)).toMatchObject({ code: 0, stdout: `Revoked link ${id}.\n` });
  expect(await stack.run(`unlink acme ${id}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("has no link"),
  });

  const [sentence, address] = linesOf((await stack.run("link acme --consumer bot --days 7")).stdout);
  expect(sentence).toContain("shows consumer bot until 2027-01-12 10:00:00Z");
  expect(address).toMatch(/^https:\/\/usage\.example\.com\/console\/usage#secret=[\w-]+$/);
  expect(linesOf((await stack.run("links acme")).stdout)).toEqual([
    "Link Shows Made Expires By",
    `${sentence.split(" ")[1]} consumer bot 2027-01-05 10:00:00Z 2027-01-12 10:00:00Z local`,
  ]);
  expect((await stack.run("history acme")).stdout).toContain(`revoked link ${id}`);
});

test.each([
  ["--consumer", ""],
  ["--days", "0"],
  ["--days", "367"],
  ["--days", "week"],
])("link %s '%s' is wrong usage", async (name, value) => {
  expect(await stack.run(["link", "acme", name, value])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`${name}: `),
  });
});
