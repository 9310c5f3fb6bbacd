export interface FunctionSize {
  timeoutSeconds: number;
  memoryMb: number;
  batchSize?: number;
}

/** The stack deploys these sizes, and the local stack plays them. Lambda gives a whole core at 1769 MB. */
export const FUNCTIONS = {
  // One invocation runs at a time, so it gets a whole core. The memory holds a 6 MB batch of the smallest bad rows.
  // A batch fills about eleven transactions.
  ingest: { timeoutSeconds: 300, memoryMb: 1769, batchSize: 1000 },
  // It makes one write for each token, and it too may have to park a 6 MB batch.
  tmsCallback: { timeoutSeconds: 120, memoryMb: 1769, batchSize: 500 },
  // It waits on TMS, 50 requests at once. What it has not started after 40 s is left to the sweep.
  deliverTms: { timeoutSeconds: 60, memoryMb: 512, batchSize: 500 },
  // Each of 500 blocks may list a large license's clients.
  deliverMiddleware: { timeoutSeconds: 60, memoryMb: 1024, batchSize: 500 },
  // It stays for 65 s and looks for due work every 2 s, so two runs overlap.
  sweep: { timeoutSeconds: 120, memoryMb: 1024 },
  // It runs on the sweep's schedule, and looks for work four times a second. With no endpoint it returns at once.
  webhooks: { timeoutSeconds: 120, memoryMb: 256 },
  // API Gateway's limit is 30 s. A whole core compiles a large catalog.
  api: { timeoutSeconds: 29, memoryMb: 1769 },
  // It serves the same routes.
  console: { timeoutSeconds: 29, memoryMb: 1769 },
} as const satisfies Record<string, FunctionSize>;

export type FunctionName = keyof typeof FUNCTIONS;

export const FUNCTION_NAMES = Object.keys(FUNCTIONS).filter((name): name is FunctionName => name in FUNCTIONS);

/** The parts of the stack that a deployment may do without. */
export interface Features {
  hasTms: boolean;
  hasSignIn: boolean;
  hasLinks: boolean;
}

export const hasConsole = ({ hasSignIn, hasLinks }: Features): boolean => hasSignIn || hasLinks;

export function deployedFunctions(features: Features): FunctionName[] {
  const { hasTms } = features;
  const isOn: Partial<Record<FunctionName, boolean>> = {
    tmsCallback: hasTms,
    deliverTms: hasTms,
    console: hasConsole(features),
  };
  return FUNCTION_NAMES.filter((name) => isOn[name] !== false);
}
