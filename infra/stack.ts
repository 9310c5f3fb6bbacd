import { HOSTED_FOLDER } from "../lib/contract/console.ts";
import { RECEIVERS } from "../lib/contract/receivers.ts";
import { signedRoutes } from "../lib/contract/routes.ts";
import type { TableRole } from "../lib/store/schema.ts";
import { ALARMS, alarmResource } from "./alarms.ts";
import { attribute, joined, parameter, type Resources, ref, tableId, variable } from "./cloudformation.ts";
import { CONSOLE_API, CONSOLE_CAPS } from "./console-api.ts";
import { dashboard } from "./dashboard.ts";
import { deployedFunctions, type Features, FUNCTIONS, hasConsole } from "./functions.ts";
import { isEmitted, metricsIn } from "./metrics.ts";
import { CALLER_POLICIES, role } from "./roles.ts";
import { streamPatterns, TABLES } from "./tables.ts";

function tableResource(table: TableRole): Resources {
  const { StreamSpecification, ...definition } = TABLES[table];
  const Properties = {
    ...definition,
    TableName: `quota-${variable("sls:stage")}-${table}`,
    StreamSpecification: StreamSpecification && { StreamViewType: StreamSpecification.StreamViewType },
    SSESpecification: { SSEEnabled: true },
    PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
    TimeToLiveSpecification: { AttributeName: "ttl", Enabled: true },
    DeletionProtectionEnabled: true,
  };
  return {
    [tableId(table)]: {
      Type: "AWS::DynamoDB::Table",
      DeletionPolicy: "Retain",
      UpdateReplacePolicy: "Retain",
      Properties,
    },
  };
}

const topic: Resources = {
  AlarmTopic: {
    Type: "AWS::SNS::Topic",
    Properties: { Subscription: [{ Protocol: "email", Endpoint: parameter("alarmEmail") }] },
  },
};

const parts = (features: Features): Resources[] => [
  tableResource("ledger"),
  tableResource("blocks"),
  ...deployedFunctions(features).map((name) => role(name, features)),
  CALLER_POLICIES,
  hasConsole(features) ? CONSOLE_API : {},
  topic,
  ...ALARMS.filter(({ watches }) => metricsIn(watches).every((metric) => isEmitted(metric, features))).map(
    alarmResource,
  ),
  { Dashboard: dashboard(features) },
];

/** What serverless.yml takes as `resources`. */
export const stackResources = (features: Features): object => ({
  Resources: Object.fromEntries(parts(features).flatMap((part) => Object.entries(part))),
  Outputs: {
    GatewayPolicyArn: { Value: ref("GatewayPolicy") },
    ReaderPolicyArn: { Value: ref("ReaderPolicy") },
    AdministratorPolicyArn: { Value: ref("AdministratorPolicy") },
    AlarmTopicArn: { Value: ref("AlarmTopic") },
    ...(features.hasTms && {
      TmsBinding: { Description: "The exchange and routing key of TMS's reports", Value: parameter("tms.binding") },
    }),
    ...(hasConsole(features) && { ConsoleApiId: { Value: ref("ConsoleApi") } }),
    ...(features.hasSignIn && {
      ConsoleUrl: {
        Description: "Where staff sign in. It is also the redirect URI to give the provider",
        Value: joined(parameter("console.origin"), HOSTED_FOLDER),
      },
    }),
  },
});

/** What serverless.yml's functions and events take from the code. */
export const stackSettings = (features: Features): object => ({
  functions: FUNCTIONS,
  tms: features.hasTms ? variable("file(infra/tms.yml)") : {},
  console: hasConsole(features) ? variable("file(infra/console.yml)") : {},
  consoleEndpoint: attribute("ConsoleApi", "ApiEndpoint"),
  consoleConcurrency: CONSOLE_CAPS.concurrency,
  streamFilters: Object.fromEntries(
    RECEIVERS.map((receiver) => [receiver, streamPatterns(receiver).map((NewImage) => ({ dynamodb: { NewImage } }))]),
  ),
  apiEvents: signedRoutes().map(([, { method, path }]) => ({
    httpApi: { method, path, authorizer: { type: "aws_iam" } },
  })),
});
