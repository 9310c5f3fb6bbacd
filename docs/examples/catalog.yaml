# yaml-language-server: $schema=../catalog.schema.json
licenses:
  - id: acme
    warnAt: [80]
    quotas:
      - { id: january, from: 2027-01-01, until: 2027-02-01, aToken: 10000 }
      - { id: february, from: 2027-02-01, until: 2027-03-01, aToken: 10000 }
    consumers:
      - { id: support, clients: [acme-bot] }
    rules:
      # Each token may use 3,000 of a quota.
      - { token: "*", limits: [{ max: { aToken: 3000 } }] }
