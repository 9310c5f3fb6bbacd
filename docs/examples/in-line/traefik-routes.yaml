# The routes of traefik.yaml.
http:
  # Who is calling. Put your own authentication here. OpenAI's clients send a bearer key, Anthropic's x-api-key.
  routers:
    key-1:
      rule: PathPrefix(`/v1/`) && (Header(`Authorization`, `Bearer example-key-1`) || Header(`X-Api-Key`, `example-key-1`))
      middlewares: [strip, key-1, provider]
      service: gate
    key-2:
      rule: PathPrefix(`/v1/`) && (Header(`Authorization`, `Bearer example-key-2`) || Header(`X-Api-Key`, `example-key-2`))
      middlewares: [strip, key-2, provider]
      service: gate
    # The gate refuses a call that names no client.
    stranger:
      rule: PathPrefix(`/v1/`)
      priority: 1
      middlewares: [strip]
      service: gate
    ping:
      rule: Path(`/ping`)
      service: ping@internal

  middlewares:
    # Removes every X-Quota-* header. Only forwardAuth can do that by a pattern, so Traefik asks itself.
    strip:
      forwardAuth:
        address: http://127.0.0.1:8080/ping
        trustForwardHeader: false
        maxResponseBodySize: 1024
        authRequestHeaders: [Accept]
        authResponseHeadersRegex: ^X-Quota-
    key-1:
      headers:
        customRequestHeaders: { X-Quota-Client: acme-bot, X-Quota-Token: t-1 }
    key-2:
      headers:
        customRequestHeaders: { X-Quota-Client: acme-bot, X-Quota-Token: t-2 }
    # Your key with the provider. For Anthropic, put it in X-Api-Key instead. An empty value removes a header.
    provider:
      headers:
        customRequestHeaders: { Authorization: Bearer provider-key, X-Api-Key: "" }

  services:
    gate:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:7411
