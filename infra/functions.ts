export interface FunctionSize {
  timeoutSeconds: number;
  memoryMb: number;
  batchSize?: number;
}

/** The stack deploys these sizes, and the local stack plays them. docs/deploy.md gives the reasons. */
export const FUNCTIONS = {
  ingest: { timeoutSeconds: 300, memoryMb: 1769, batchSize: 1000 },
  tmsCallback: { timeoutSeconds: 120, memoryMb: 1769, batchSize: 500 },
  deliverTms: { timeoutSeconds: 60, memoryMb: 512, batchSize: 500 },
  deliverMiddleware: { timeoutSeconds: 60, memoryMb: 1024, batchSize: 500 },
  sweep: { timeoutSeconds: 120, memoryMb: 1024 },
  webhooks: { timeoutSeconds: 120, memoryMb: 256 },
  api: { timeoutSeconds: 29, memoryMb: 1769 },
} as const satisfies Record<string, FunctionSize>;

export type FunctionName = keyof typeof FUNCTIONS;

export const FUNCTION_NAMES = Object.keys(FUNCTIONS).filter((name): name is FunctionName => name in FUNCTIONS);

/** The parts of the stack that a deployment may do without. */
export interface Features {
  hasTms: boolean;
}

export function deployedFunctions({ hasTms }: Features): FunctionName[] {
  return FUNCTION_NAMES.filter((name) => hasTms || (name !== "tmsCallback" && name !== "deliverTms"));
}
