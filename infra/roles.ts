import type { Route } from "../lib/contract/routes/route.ts";
import { ROUTES } from "../lib/contract/routes.ts";
import { DUE_INDEX, type TableRole, UNSENT_INDEX } from "../lib/store/schema.ts";
import {
  arn,
  attribute,
  deployedName,
  joined,
  logicalId,
  parameter,
  type Resource,
  type Resources,
  ref,
  tableId,
} from "./cloudformation.ts";
import type { Features, FunctionName } from "./functions.ts";

const VERSION = "2012-10-17";

function allow(Action: string[], Resource: unknown, Condition?: object): object {
  return { Effect: "Allow", Action, Resource, Condition };
}

/** A transaction needs the permission of each action in it. `partitions` narrows it to those keys. */
function table(role: TableRole, actions: string[], partitions?: string[]): object {
  const condition = partitions && { "ForAllValues:StringLike": { "dynamodb:LeadingKeys": partitions } };
  return allow(
    actions.map((action) => `dynamodb:${action}`),
    attribute(tableId(role), "Arn"),
    condition,
  );
}

/** Forbids actions on these partitions of the ledger table, whatever another statement allows. */
function deny(actions: string[], partitions: string[]): object {
  const Condition = { "ForAnyValue:StringLike": { "dynamodb:LeadingKeys": partitions } };
  return { ...table("ledger", actions), Effect: "Deny", Condition };
}

function index(name: string): object {
  return allow(["dynamodb:Query"], joined(attribute(tableId("blocks"), "Arn"), `/index/${name}`));
}

function secret(name: string): object[] {
  const viaSecretsManager = {
    StringEquals: { "kms:ViaService": joined("secretsmanager.", ref("AWS::Region"), ".amazonaws.com") },
  };
  return [
    allow(["secretsmanager:GetSecretValue"], parameter(name)),
    allow(["kms:Decrypt"], parameter("secretsKeyArn"), viaSecretsManager),
  ];
}

const WRITES = ["PutItem", "UpdateItem", "DeleteItem"];
const READS = ["BatchGetItem", "GetItem", "Query"];
const commits = [
  table("ledger", [...READS, "ConditionCheckItem", "BatchWriteItem", ...WRITES]),
  table("blocks", [...READS, ...WRITES]),
];
const servesApi = [...commits, index(DUE_INDEX), index(UNSENT_INDEX)];
// Without sign-in, the console's function can change nothing but the counts of visits. Nor can it read parked rows,
// which may hold prompts, or the webhooks' secrets.
const servesLinks = [
  table("ledger", READS),
  table("blocks", READS, ["blocks#*"]),
  table("ledger", ["UpdateItem"], ["visits#*"]),
  deny(READS, ["parked#*", "arrivals", "webhooks"]),
];
// No action of the console changes an endpoint.
const servesStaff = [...servesApi, deny([...WRITES, "BatchWriteItem"], ["webhooks"])];

// These EC2 actions are used by Lambda itself, and take no narrower resource.
const INTERFACES = [
  "ec2:CreateNetworkInterface",
  "ec2:DeleteNetworkInterface",
  "ec2:DescribeNetworkInterfaces",
  "ec2:DescribeSubnets",
];
const inVpc = allow([...INTERFACES, "ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses"], "*");
const readsQueue = [
  allow(["mq:DescribeBroker"], parameter("brokerArn")),
  allow([...INTERFACES, "ec2:DescribeSecurityGroups", "ec2:DescribeVpcs"], "*"),
  ...secret("brokerSecretArn"),
];
const readsStream = [
  allow(
    ["dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator"],
    attribute(tableId("blocks"), "StreamArn"),
  ),
  allow(["dynamodb:ListStreams"], "*"),
];

const permissions = ({ hasTms, hasSignIn }: Features): Record<FunctionName, object[]> => ({
  ingest: [...commits, ...readsQueue],
  tmsCallback: [
    table("blocks", ["BatchGetItem", "PutItem"], ["tokens#*"]),
    table("ledger", ["BatchGetItem", ...WRITES], ["parked#*", "arrivals", "blob#*"]),
    ...readsQueue,
  ],
  deliverTms: [
    table("blocks", ["BatchGetItem"], ["tokens#*", "switches"]),
    table("blocks", ["PutItem"], ["tokens#*"]),
    index(UNSENT_INDEX),
    ...readsStream,
    ...secret("tms.secretArn"),
    inVpc,
  ],
  deliverMiddleware: [
    table("blocks", ["BatchGetItem"]),
    table("blocks", ["UpdateItem"], ["blocks#*", "history#*", "licenses"]),
    table("blocks", ["DeleteItem"], ["blocks#*"]),
    table("ledger", ["BatchGetItem", "GetItem"], ["license#*", "blob#*"]),
    index(UNSENT_INDEX),
    ...readsStream,
    ...secret("brokerSecretArn"),
    inVpc,
  ],
  sweep: [
    ...commits,
    index(DUE_INDEX),
    index(UNSENT_INDEX),
    ...(hasTms ? secret("tms.secretArn") : []),
    ...secret("brokerSecretArn"),
    inVpc,
  ],
  webhooks: [
    table("ledger", ["BatchGetItem", "Query", "UpdateItem"], ["webhooks"]),
    table("blocks", ["BatchGetItem", ...WRITES], ["messages#*"]),
    index(DUE_INDEX),
    index(UNSENT_INDEX),
  ],
  api: servesApi,
  console: hasSignIn ? servesStaff : servesLinks,
});

export function role(name: FunctionName, features: Features): Resources {
  const logs = allow(
    ["logs:CreateLogStream", "logs:PutLogEvents"],
    arn("logs", `log-group:/aws/lambda/${deployedName(name)}:*`),
  );
  const assume = { Effect: "Allow", Principal: { Service: "lambda.amazonaws.com" }, Action: "sts:AssumeRole" };
  const Properties = {
    AssumeRolePolicyDocument: { Version: VERSION, Statement: [assume] },
    Policies: [
      {
        PolicyName: name,
        PolicyDocument: { Version: VERSION, Statement: [logs, ...new Set(permissions(features)[name])] },
      },
    ],
  };
  return { [`${logicalId(name)}Role`]: { Type: "AWS::IAM::Role", Properties } };
}

function callerPolicy(Description: string, routes: string[]): Resource {
  const resources = routes.map((route) => arn("execute-api", ref("HttpApi"), `/$default/${route}`));
  const PolicyDocument = { Version: VERSION, Statement: [allow(["execute-api:Invoke"], resources)] };
  return { Type: "AWS::IAM::ManagedPolicy", Properties: { Description, PolicyDocument } };
}

/**
 * An id becomes `*`, which also takes the `-` of an id that travels in the query. It matches slashes too, so a route
 * that lies below one of these, with the same method, is allowed with it.
 */
function routesOf(caller: "gateway" | "reader"): string[] {
  return Object.values<Route>(ROUTES)
    .filter((route) => route[caller])
    .map(({ method, path }) => method + path.replace(/\{\w+\}/g, "*"));
}

export const CALLER_POLICIES: Resources = {
  GatewayPolicy: callerPolicy("Check calls and read blocks", routesOf("gateway")),
  ReaderPolicy: callerPolicy("Read everything but the content of parked rows, and change nothing", routesOf("reader")),
  AdministratorPolicy: callerPolicy("Call every route of the quota API", ["*"]),
};
