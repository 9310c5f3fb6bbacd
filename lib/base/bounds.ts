/**
 * The stated limits. Those on a license keep one event inside one transaction of 100 actions: it can change
 * 70 blocks (6 scopes, 3 more for each of 16 groups, and 16 keys), and the rest of a commit is a dozen items at most.
 */
export const BOUNDS = {
  idBytes: 256,
  nameBytes: 64,
  noteBytes: 1000,
  erasedValueBytes: 32_768,
  rowsListedByErasure: 1000,
  manualKeyBytes: 1000,
  consumers: 5000,
  clients: 20_000,
  rules: 20_000,
  quotas: 1000,
  meters: 32,
  formerMeters: 8,
  weights: 16,
  optionalFields: 100,
  groups: 16,
  patternsPerGroup: 100,
  labels: 32,
  limitsPerRule: 16,
  intervals: 8,
  distinctKeys: 8,
  keyedLimitsPerEvent: 16,
  warnings: 8,
  grants: 5000,
  grantIdsBytes: 200_000,
  statementsAtOnce: 500,
  clientsInKeyedBlock: 100,
  reservationSeconds: 3600,
  reservationHours: 12,
  /** Of a license's lists and maps that have no limit of their own. */
  listEntries: 50_000,
  mapKeys: 100,
  faultsListed: 200,
  /** Of all the files that are read at once, as is `planCopiesBytes`. */
  catalogFileBytes: 50_000_000,
  planCopiesBytes: 50_000_000,
  catalogFileTokens: 4_000_000,
  catalogFileLines: 2_000_000,
  catalogTokenCharacters: 100_000,
  catalogAliasValues: 5_000_000,
  requestBytes: 5_000_000,
  /** Lambda's limit, less room for the rest of the event. */
  escapedRequestBytes: 6_000_000,
} as const;
