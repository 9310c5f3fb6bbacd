# yaml-language-server: $schema=../catalog.schema.json
licenses:
  - id: analytics
    quotas:
      - { id: 2027, from: 2027-01-01, until: 2028-01-01 }
    consumers: [{ id: reports }, { id: portal }, { id: public }, { id: notebooks }]
    meters:
      query_selects: { count: { field: kind, in: [select] } }
      query_inserts: { count: { field: kind, in: [insert] } }
      errors: { count: { field: status, atLeast: 400 } }
      result_rows: { sum: resultRows }
      result_bytes: { sum: resultBytes }
      read_rows: { sum: readRows }
      read_bytes: { sum: readBytes }
      written_bytes: { sum: writtenBytes }
      execution_time: { sum: seconds }
      failed_sequential_authentications: { streak: { field: status, in: [401] } }
    rules:
      # An hourly and a daily interval, with all of ClickHouse's measures. `requests` is its `queries`.
      - consumer: reports
        limits:
          - interval: 3600
            max:
              requests: 600
              query_selects: 500
              query_inserts: 100
              errors: 50
              result_rows: 2000000
              result_bytes: 500000000
              read_rows: 800000000
              read_bytes: 40000000000
              written_bytes: 2000000000
              execution_time: 600
              failed_sequential_authentications: 3
          - interval: 86400
            max: { requests: 6000, errors: 200, read_rows: 0, execution_time: 3600 }
      # `keyed`: a key that the caller passes.
      - consumer: portal
        limits: [{ interval: 3600, per: { field: quotaKey }, max: { requests: 3 } }]
      # `keyed_by_ip` and `keyed_by_forwarded_ip`: a subnet.
      - consumer: public
        limits:
          - interval: 3600
            per: { field: forwardedFor, as: address, ipv4PrefixBits: 24, ipv6PrefixBits: 56 }
            max: { requests: 3 }
      # `keyed_by_normalized_query_hash`, `queries_per_normalized_hash`: a query pattern.
      - consumer: notebooks
        limits: [{ interval: 3600, per: { field: query, as: pattern }, max: { requests: 3 } }]
