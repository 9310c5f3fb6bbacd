// What a Gate is fed, for license `l`.

export const clientsOf = (version, clients = ["bot"]) => [
  { license: "l", version, consumers: [{ id: "c", clients, masterTokens: [] }] },
];
export const block = (scope, parts = {}) => ({
  scope: { license: "l", ...scope },
  action: "block",
  status: 429,
  reason: "Manual",
  since: "2027-01-01T00:00:00.000Z",
  until: null,
  message: "",
  ...parts,
});
export const update = (version, sent, scope = sent.scope) => ({
  type: "config.update",
  section: "nexuses",
  scope,
  version,
  block: sent,
});
export const throttle = (scope, requestsPerMinute, parts = {}) =>
  block(scope, { action: "throttle", reason: "Limit reached", requestsPerMinute, ...parts });
