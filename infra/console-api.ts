import { arn, attribute, joined, type Resources, ref, STACK_NAME } from "./cloudformation.ts";

/** The most that all visitors together can cause. API Gateway refuses the rest, so a flood stops there. */
export const CONSOLE_CAPS = { requestsPerSecond: 100, burst: 200, concurrency: 20 };

const ApiId = ref("ConsoleApi");
const consoleFunction = attribute("ConsoleLambdaFunction", "Arn");

/** The way to the `console` function. It is an API of its own, so that every route of the signed API keeps IAM. */
export const CONSOLE_API: Resources = {
  ConsoleApi: {
    Type: "AWS::ApiGatewayV2::Api",
    Properties: { Name: `${STACK_NAME}-console`, ProtocolType: "HTTP" },
  },
  ConsoleApiIntegration: {
    Type: "AWS::ApiGatewayV2::Integration",
    Properties: { ApiId, IntegrationType: "AWS_PROXY", IntegrationUri: consoleFunction, PayloadFormatVersion: "2.0" },
  },
  ConsoleApiRoute: {
    Type: "AWS::ApiGatewayV2::Route",
    Properties: { ApiId, RouteKey: "$default", Target: joined("integrations/", ref("ConsoleApiIntegration")) },
  },
  ConsoleApiStage: {
    Type: "AWS::ApiGatewayV2::Stage",
    Properties: {
      ApiId,
      StageName: "$default",
      AutoDeploy: true,
      DefaultRouteSettings: {
        ThrottlingRateLimit: CONSOLE_CAPS.requestsPerSecond,
        ThrottlingBurstLimit: CONSOLE_CAPS.burst,
      },
    },
  },
  ConsoleApiPermission: {
    Type: "AWS::Lambda::Permission",
    Properties: {
      FunctionName: consoleFunction,
      Action: "lambda:InvokeFunction",
      Principal: "apigateway.amazonaws.com",
      SourceArn: arn("execute-api", ApiId, "/*"),
    },
  },
};
