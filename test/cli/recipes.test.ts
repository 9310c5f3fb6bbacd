import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { linesOf } from "../support/in-process.ts";
import { servedStack } from "../support/served-stack.ts";

// Runs docs/recipes.md. Its recipes follow one another in time, so they share a stack.

const BLOCK = /^```(\w+)\n(.*?)^```$/gms;
const DAY =
  /^# (?<day>[\d-]{10})(: (?<client>\S+) uses (?<amount>[\d,]+)( on (?<nexus>\S+))?( with token (?<tokenId>\S+))?( for user (?<user>\S+))?( dated (?<timestamp>\S+))?)?$/;

const recipes = readFileSync("docs/recipes.md", "utf8")
  .split(/^## /m)
  .slice(1)
  .map((text) => [text.split("\n")[0], text]);
const stack = await servedStack(Date.parse("2027-01-01"));
const folder = mkdtempSync(join(tmpdir(), "recipes-"));
afterAll(() => rmSync(folder, { recursive: true }));

async function passDay(line) {
  expect(line).toMatch(DAY);
  const { day, amount, ...call } = DAY.exec(line).groups;
  expect(Date.parse(day), "the page goes forward in time").toBeGreaterThanOrEqual(stack.now());
  await stack.runTo(Date.parse(day));
  if (amount) await stack.send({ ...call, aToken: amount.replaceAll(",", "") });
}

async function runCommand(command, shown) {
  const words = command.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', ""));
  expect(words.slice(0, 2)).toEqual(["$", "quota"]);
  const args = words.slice(2).map((word) => (/\.(yaml|jsonl)$/.test(word) ? join(folder, word) : word));
  const { code, stdout, stderr } = await stack.run(args);
  const printed = linesOf(stdout + stderr);
  const expected = shown.flatMap(linesOf);
  expect
    .soft(
      printed.filter((line) => expected.includes(line)),
      `${command}\n${stdout}${stderr}`,
    )
    .toEqual(expected);
  expect.soft(code, `${command}\n${stderr}`).toBe(/^(Refused\.|error:)/.test(shown[0]) ? 1 : 0);
}

test.each(recipes)("%s", async (_, text) => {
  expect.hasAssertions();
  for (const [, language, content] of text.matchAll(BLOCK)) {
    if (language !== "console") {
      const [firstLine, name] = /^# (\S+)\n/.exec(content);
      writeFileSync(join(folder, name), content.slice(firstLine.length));
      continue;
    }
    for (const step of content.trim().split(/\n(?=[#$] )/)) {
      const [first, ...shown] = step.split("\n");
      await (first.startsWith("#") ? passDay(step) : runCommand(first, shown));
    }
  }
});
