# yaml-language-server: $schema=../../catalog.schema.json
licenses:
  - id: acme
    # Behind the in-line gate, aToken is US dollars. This budget is five cents a month.
    quotas: [{ id: monthly, from: 2025-01-01, every: month, aToken: 0.05 }]
    consumers: [{ id: acme-bot }]
