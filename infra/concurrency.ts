import {
  GetAccountSettingsCommand,
  GetFunctionConcurrencyCommand,
  type LambdaClient,
  ResourceNotFoundException,
} from "@aws-sdk/client-lambda";
import { CONSOLE_CAPS } from "./console-api.ts";
import { type Features, type FunctionName, hasConsole } from "./functions.ts";

const USUAL_CAP = 200;
/** Lambda refuses a reservation that would leave less than this for the account's other functions. */
const LEAST_UNRESERVED = 100;

const TOO_SMALL_FOR_CONSOLE =
  "This account is too small to reserve Lambda concurrency, so a flood on the console could stop counting. Ask Service " +
  "Quotas for more, or deploy without sign-in and links.";

/**
 * The concurrency to reserve for the API, which is also its cap. Without one, stuck requests could take all that the
 * account has. Undefined if the account is too small to reserve any, as a new one is.
 */
export async function apiConcurrency(
  lambda: LambdaClient,
  stage: string,
  features: Features,
): Promise<number | undefined> {
  const reservedFor = async (name: FunctionName): Promise<number> => {
    const deployed = await lambda
      .send(new GetFunctionConcurrencyCommand({ FunctionName: `quota-from-queue-${stage}-${name}` }))
      .catch((error) => {
        if (!(error instanceof ResourceNotFoundException)) throw error;
      });
    return deployed?.ReservedConcurrentExecutions ?? 0;
  };
  const { AccountLimit } = await lambda.send(new GetAccountSettingsCommand());
  const available = (AccountLimit?.UnreservedConcurrentExecutions ?? 0) + (await reservedFor("api"));
  const forConsole = hasConsole(features) ? CONSOLE_CAPS.concurrency - (await reservedFor("console")) : 0;
  const spare = available - forConsole - LEAST_UNRESERVED;
  if (spare > 0) return Math.min(USUAL_CAP, spare);
  if (hasConsole(features)) throw new Error(TOO_SMALL_FOR_CONSOLE);
  return undefined;
}
