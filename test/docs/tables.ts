import { readFileSync } from "node:fs";
import { PLACEHOLDERS, readParameters, TMS_PLACEHOLDERS } from "../../infra/parameters.ts";
import { BOUNDS } from "../../lib/base/bounds.ts";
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
  Object.assign(defaults, { CONSOLE_ORIGIN: undefined, OIDC_ISSUER: undefined });
  const optional = Object.entries(defaults).filter(([name]) => !(name in PLACEHOLDERS || name in TMS_PLACEHOLDERS));
  return [
    ...Object.keys(PLACEHOLDERS).map((name) => [code(name), "Required"]),
    ...Object.keys(TMS_PLACEHOLDERS).map((name) => [code(name), "With `TMS_URL`"]),
    ...optional.map(([name, value]) => [code(name), value === undefined ? "None" : code(value)]),
  ];
}

/** What goes between `<!-- npm run schemas: NAME -->` and `<!-- end -->` in a page. */
export const TABLES = {
  parameters: annotated(["Parameter", "Default", "Meaning"], parameterRows()),
  bounds: annotated(
    ["Name", "At most", "Of what"],
    Object.entries(BOUNDS).map(([name, most]) => [code(name), number(most)]),
  ),
};
