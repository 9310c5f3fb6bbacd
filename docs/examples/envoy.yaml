# UNTRIED: no test runs this file.
# Envoy on port 8080, asking `quota gate` before it passes a call to the model on port 8000.
#   envoy -c docs/examples/envoy.yaml
static_resources:
  listeners:
    - address:
        socket_address: { address: 127.0.0.1, port_value: 8080 }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: calls
                route_config:
                  virtual_hosts:
                    - name: model
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: model, timeout: 0s }
                http_filters:
                  # Who is calling. Put your own authentication here.
                  - name: envoy.filters.http.lua
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                      default_source_code:
                        inline_string: |
                          local callers = {
                            ["example-key-1"] = { "acme-bot", "t-1" },
                            ["example-key-2"] = { "acme-bot", "t-2" },
                          }
                          function envoy_on_request(handle)
                            local headers = handle:headers()
                            local key = (headers:get("authorization") or ""):match("^Bearer (.+)$") or headers:get("x-api-key")
                            local caller = callers[key or ""] or { "", "" }
                            headers:replace("x-quota-client", caller[1])
                            headers:replace("x-quota-token", caller[2])
                            headers:replace("x-quota-nexus", "gpt-4o")
                            -- What a call may spend. Make it "" to do without reservations.
                            headers:replace("x-quota-reserve", "50000")
                          end
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      # The gate gets only the x-quota headers that are set above, so a caller cannot choose its own.
                      allowed_headers:
                        patterns:
                          - exact: x-quota-client
                          - exact: x-quota-token
                          - exact: x-quota-nexus
                          - exact: x-quota-reserve
                      http_service:
                        server_uri: { uri: "http://127.0.0.1:7411", cluster: quota_gate, timeout: 20s }
                        # Envoy sends the caller's path. With no prefix, GET /health would pass unasked.
                        path_prefix: /ask
                        authorization_response:
                          allowed_client_headers_on_success:
                            patterns: [{ prefix: x-ratelimit- }]
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: quota_gate
      load_assignment:
        cluster_name: quota_gate
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 7411 } } }
    - name: model
      load_assignment:
        cluster_name: model
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8000 } } }
