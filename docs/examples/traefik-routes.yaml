# The routes of traefik.yaml.
http:
  # Who is calling. Put your own authentication here. OpenAI's clients send a bearer key, Anthropic's x-api-key.
  routers:
    key-1:
      rule: Header(`Authorization`, `Bearer example-key-1`) || Header(`X-Api-Key`, `example-key-1`)
      middlewares: [key-1, call, quota]
      service: model
    key-2:
      rule: Header(`Authorization`, `Bearer example-key-2`) || Header(`X-Api-Key`, `example-key-2`)
      middlewares: [key-2, call, quota]
      service: model
    stranger:
      rule: PathPrefix(`/`)
      priority: 1
      middlewares: [stranger, call, quota]
      service: model

  middlewares:
    key-1:
      headers:
        customRequestHeaders: { X-Quota-Client: acme-bot, X-Quota-Token: t-1 }
    key-2:
      headers:
        customRequestHeaders: { X-Quota-Client: acme-bot, X-Quota-Token: t-2 }
    stranger:
      headers:
        customRequestHeaders: { X-Quota-Client: "", X-Quota-Token: "" }
    call:
      headers:
        customRequestHeaders:
          X-Quota-Nexus: gpt-4o
          # What a call may spend. Make it "" to do without reservations.
          X-Quota-Reserve: "50000"
          X-Quota-Reservation: ""
    quota:
      forwardAuth:
        address: http://127.0.0.1:7411/
        trustForwardHeader: false
        maxResponseBodySize: 65536
        # The gate gets only these. Each must be set above, or emptied, so that a caller cannot choose its own.
        authRequestHeaders: [X-Quota-Client, X-Quota-Token, X-Quota-Nexus, X-Quota-Reserve]
        # For the call's event to name, as reservationId.
        authResponseHeaders: [X-Quota-Reservation]

  services:
    model:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:8000
