# yaml-language-server: $schema=../catalog.schema.json
licenses:
  - id: acme
    timezone: Europe/Berlin
    warnAt: [80, 95]
    quotas:
      - { id: 2027, from: 2027-01-01, until: 2028-01-01, aToken: 50000000 }
    consumers:
      - { id: support, clients: [acme-bot], masterTokens: [m-1] }
    rules:
      # A daily cap. It binds the license, and also each consumer that has no rule of its own.
      - limits: [{ interval: day, max: { aToken: 500000 } }]
      # A default per token, and one token that is exempt from it.
      - { token: "*", limits: [{ max: { aToken: 100000 } }] }
      - { token: t-batch, limits: [] }
      # A cap per model.
      - { nexus: gpt-4o, limits: [{ interval: month, max: { aToken: 200000 } }] }
      # A cap per end user. This rule replaces the license's for this consumer.
      - consumer: support
        limits: [{ interval: hour, per: { field: user }, max: { requests: 3 } }]
