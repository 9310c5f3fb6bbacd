# The routes of traefik.yaml.
http:
  # Who is calling. Put your own authentication here. OpenAI's clients send a bearer key, Anthropic's x-api-key.
  routers:
    key-1:
      rule: Header(`Authorization`, `Bearer example-key-1`) || Header(`X-Api-Key`, `example-key-1`)
      middlewares: [clean, key-1]
    key-2:
      rule: Header(`Authorization`, `Bearer example-key-2`) || Header(`X-Api-Key`, `example-key-2`)
      middlewares: [clean, key-2]
    stranger:
      rule: PathPrefix(`/`)
      priority: 1
      middlewares: [clean, quota]
      service: model
    ping:
      rule: Path(`/ping`)
      service: ping@internal

    # What a known key asks for. Routers with parents need Traefik 3.6.
    # A listing spends nothing, so any known key may have it, even a blocked one.
    listing:
      parentRefs: [key-1, key-2]
      rule: Method(`GET`) && PathRegexp(`^/v1/models(/\w[\w.:-]*)?$`)
      middlewares: [strip]
      service: model
    model-call:
      parentRefs: [key-1, key-2]
      rule: Method(`POST`) && PathRegexp(`^/v1/(chat/completions|completions|responses|messages|embeddings)/?$`)
      middlewares: [nexus, reserve, quota]
      service: model
    other:
      parentRefs: [key-1, key-2]
      rule: PathPrefix(`/`)
      priority: 1
      middlewares: [nexus, quota]
      service: model

  middlewares:
    # A caller cannot choose its own. An empty value removes a header.
    clean:
      headers:
        customRequestHeaders:
          X-Quota-Client: ""
          X-Quota-Token: ""
          X-Quota-Nexus: ""
          X-Quota-Reserve: ""
          X-Quota-Seconds: ""
          X-Quota-Reservation: ""
          X-Quota-Remaining: ""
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
    nexus:
      headers:
        customRequestHeaders: { X-Quota-Nexus: gpt-4o }
    reserve:
      headers:
        customRequestHeaders:
          # Ten minutes for the call, and five for its event.
          X-Quota-Seconds: "900"
          # Reservations are off. Traefik cannot release one, so a call that has no event would hold it that long.
          # If every model call has an event, failed ones too, put what a call may spend in place of "".
          X-Quota-Reserve: ""
    quota:
      forwardAuth:
        address: http://127.0.0.1:7411/
        trustForwardHeader: false
        maxResponseBodySize: 65536
        # The gate gets only these. Each must be in `clean`.
        authRequestHeaders: [X-Quota-Client, X-Quota-Token, X-Quota-Nexus, X-Quota-Reserve, X-Quota-Seconds]
        # The model gets the gate's and no others. The call's event is to name X-Quota-Reservation, as reservationId.
        authResponseHeadersRegex: ^X-Quota-

  services:
    model:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:8000
