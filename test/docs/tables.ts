import { readFileSync } from "node:fs";
import { ALARMS } from "../../infra/alarms.ts";
import { FUNCTIONS } from "../../infra/functions.ts";
import { PLACEHOLDERS, readParameters, TMS_PLACEHOLDERS } from "../../infra/parameters.ts";
import { BOUNDS } from "../../lib/base/bounds.ts";
import { createProgram } from "../../lib/cli/program.ts";
import { ROUTES } from "../../lib/contract/routes.ts";
import { readTopology } from "../../lib/receivers/topology.ts";

const code = (text) => `\`${text}\``;
const number = (value) => value.toLocaleString("en");

function table(header, rows) {
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [header, header.map(() => "---"), ...rows].map(line).join("\n");
}

/** A table whose last column is kept from the page. */
function annotated(header, rows) {
  return (noteOf) =>
    table(
      header,
      rows.map((row) => [...row, noteOf(row[0])]),
    );
}

function routeRow({ method, path, params, gateway, reader, summary }) {
  const query = Object.keys(params.shape).filter((name) => name !== "cursor" && !path.includes(`{${name}}`));
  const policies = [gateway && "gateway", reader && "reader"].filter(Boolean).join(", ");
  return [code(`${method} ${path}${query.length > 0 ? `?${query.join("&")}` : ""}`), policies, summary];
}

function optionRow({ flags, description, mandatory, defaultValue, argChoices }) {
  const usage = argChoices ? flags.replace(/<.*>/, `<${argChoices.join("|")}>`) : flags;
  const remark = mandatory ? " (required)" : defaultValue === undefined ? "" : ` (default: ${defaultValue})`;
  return `- ${code(usage)}: ${description}${remark}`;
}

function commandRows(command, prefix = "") {
  const name = prefix + command.name();
  const operands = command.registeredArguments.map((argument) => {
    const word = (argument.argChoices?.join("|") ?? argument.name()) + (argument.variadic ? "..." : "");
    return argument.required ? `<${word}>` : `[${word}]`;
  });
  const parts = [
    ...command.options.map(optionRow),
    ...command.commands.flatMap((child) => commandRows(child, `${name} `)),
  ];
  const title = `- **${code([name, ...operands].join(" "))}**: ${command.description()}`;
  return [title, ...parts.map((row) => `  ${row}`)];
}

function commands() {
  const all = createProgram().commands;
  const section = (group) => {
    const rows = all.filter((command) => command.helpGroup() === group).flatMap((command) => commandRows(command));
    return `## ${group.replace(/:$/, "")}\n\n${rows.join("\n")}`;
  };
  return [...new Set(all.map((command) => command.helpGroup()))].map(section).join("\n\n");
}

function firing({ above, below, bad, of, periodSeconds = 60 }) {
  const minutes = periodSeconds / 60;
  const periods = minutes === 1 ? "minutes" : `periods of ${minutes} minutes`;
  const when = of === 1 ? `${minutes} minutes` : `${bad} of ${of} ${periods}`;
  return `${above === undefined ? "Below" : "Above"} ${number(above ?? below)} in ${when}`;
}

/** Alarms named `ENTRY-…` share a row if they all fire alike. */
function alarmRows() {
  const rows = ALARMS.map((alarm) => {
    const kin = ALARMS.filter(({ runbook }) => runbook === alarm.runbook);
    const alike = kin.every((other) => other.name !== other.runbook && firing(other) === firing(alarm));
    return [`[${code(alike ? `${alarm.runbook}-*` : alarm.name)}](#${alarm.runbook})`, firing(alarm)];
  });
  return [...new Map(rows)];
}

function parameterRows() {
  const { usage, tms, configExchange } = readTopology({ STAGE: "{stage}" });
  const defaults = {
    ...readParameters({ ...PLACEHOLDERS, ...TMS_PLACEHOLDERS, TMS_URL: "https://tms.invalid" }),
    TMS_URL: undefined,
    USAGE_EXCHANGE: usage.exchange,
    USAGE_ROUTING_KEY: usage.routingKey,
    USAGE_QUEUE: usage.queue,
    TMS_QUEUE: tms.queue,
    CONFIG_EXCHANGE: configExchange,
  };
  for (const [, name, text] of readFileSync("serverless.yml", "utf8").matchAll(/\$\{env:(\w+), (?:'(.*?)')?/g))
    defaults[name] ??= text;
  const optional = Object.entries(defaults).filter(([name]) => !(name in PLACEHOLDERS || name in TMS_PLACEHOLDERS));
  return [
    ...Object.keys(PLACEHOLDERS).map((name) => [code(name), "Required"]),
    ...Object.keys(TMS_PLACEHOLDERS).map((name) => [code(name), "With `TMS_URL`"]),
    ...optional.map(([name, value]) => [code(name), value === undefined ? "None" : code(value)]),
  ];
}

/** What goes between `<!-- npm run schemas: NAME -->` and `<!-- end -->` in a page. */
export const TABLES = {
  routes: () => table(["Route", "Also allowed to", "What it does"], Object.values(ROUTES).map(routeRow)),
  commands,
  alarms: annotated(["Alarm", "Fires", "Watches"], alarmRows()),
  parameters: annotated(["Parameter", "Default", "Meaning"], parameterRows()),
  bounds: annotated(
    ["Name", "At most", "Of what"],
    Object.entries(BOUNDS).map(([name, most]) => [code(name), number(most)]),
  ),
  functions: annotated(
    ["Function", "Timeout", "Memory", "Batch", "Why"],
    Object.entries(FUNCTIONS).map(([name, { timeoutSeconds, memoryMb, batchSize }]) => [
      code(name),
      `${timeoutSeconds} s`,
      `${memoryMb} MB`,
      String(batchSize ?? ""),
    ]),
  ),
};
