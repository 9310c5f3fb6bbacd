# The parts of serverless.yml that only a deployment with staff sign-in or customers' links has.
origin: &origin ${env:CONSOLE_ORIGIN, self:custom.built.consoleEndpoint}

functions:
  # It stays outside the VPC, so that it can reach the sign-in provider. infra/console-api.ts has its route.
  console:
    handler: console.handler
    package: { artifact: build/console.zip }
    role: ConsoleRole
    timeout: ${self:custom.built.functions.console.timeoutSeconds}
    memorySize: ${self:custom.built.functions.console.memoryMb}
    # Without this cap, a flood could take the concurrency that counting needs.
    reservedConcurrency: ${self:custom.built.consoleConcurrency}
    environment:
      CUSTOMER_LINKS: ${env:CUSTOMER_LINKS, ''}
      CONSOLE_ORIGIN: *origin
      OIDC_ISSUER: ${env:OIDC_ISSUER, ''}
      OIDC_CLIENT_ID: ${env:OIDC_CLIENT_ID, ''}
      OIDC_READER_GROUP: ${env:OIDC_READER_GROUP, ''}
      OIDC_OPERATOR_GROUP: ${env:OIDC_OPERATOR_GROUP, ''}
      OIDC_GROUPS_CLAIM: ${env:OIDC_GROUPS_CLAIM, ''}
