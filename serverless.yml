# `npm run package` and `npm run deploy` first write build/ from infra/. docs/deploy.md lists the parameters.
service: quota-from-queue
configValidationMode: error

custom:
  built: ${file(build/stack.json)}
  brokerArn: ${env:BROKER_ARN}
  brokerSecretArn: ${env:BROKER_SECRET_ARN}
  virtualHost: ${env:BROKER_VHOST}
  # Lambda refuses to update a mapping that names a vhost, so the default one goes unnamed.
  unnamedVirtualHosts: { /: "" }
  mappingVirtualHost: ${self:custom.unnamedVirtualHosts.${self:custom.virtualHost}, self:custom.virtualHost}
  # This is infra/tms.yml, or empty if the build had no TMS_URL.
  tms: ${self:custom.built.tms}
  # This is infra/console.yml, or empty if the build had neither sign-in nor links.
  console: ${self:custom.built.console}
  secretsKeyArn: ${env:SECRETS_KMS_KEY_ARN, self:custom.managedKeyArn}
  managedKeyArn: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:${AWS::AccountId}:alias/aws/secretsmanager
  usageQueue: ${env:USAGE_QUEUE, 'q.quota.${sls:stage}.usage'}
  alarmEmail: ${env:ALARM_EMAIL}
  runbookUrl: ${env:RUNBOOK_URL, 'docs/runbook.md'}
  vpc:
    subnetIds: !Split [",", "${env:VPC_SUBNET_IDS}"]
    securityGroupIds: !Split [",", "${env:VPC_SECURITY_GROUP_IDS}"]

provider:
  name: aws
  stage: ${env:STAGE}
  region: ${env:AWS_REGION}
  runtime: nodejs24.x
  architecture: arm64
  versionFunctions: false
  logRetentionInDays: 90
  environment:
    POWERTOOLS_SERVICE_NAME: ${self:service}-${sls:stage}
    STAGE: ${sls:stage}
    LEDGER_TABLE: !Ref LedgerTable
    BLOCKS_TABLE: !Ref BlocksTable
    EVENT_TIME_FIELD: ${env:EVENT_TIME_FIELD, ''}
    EVENT_TIMEZONE: ${env:EVENT_TIMEZONE, ''}
    DEDUPE_DAYS: ${env:DEDUPE_DAYS, ''}
    USAGE_QUEUE: ${self:custom.usageQueue}
    TMS_QUEUE: ${self:custom.tms.queue, ''}
    CONFIG_EXCHANGE: ${env:CONFIG_EXCHANGE, ''}
    BROKER_URL: ${env:BROKER_URL}
    BROKER_VHOST: ${self:custom.virtualHost}
    BROKER_SECRET_ARN: ${self:custom.brokerSecretArn}
    TMS_URL: ${self:custom.tms.url, ''}
    TMS_TIMEOUT_MS: ${env:TMS_TIMEOUT_MS, ''}
    TMS_SECRET_ARN: ${self:custom.tms.secretArn, ''}

package:
  individually: true

functions:
  ingest:
    handler: ingest.handler
    package: { artifact: build/ingest.zip }
    role: IngestRole
    timeout: ${self:custom.built.functions.ingest.timeoutSeconds}
    memorySize: ${self:custom.built.functions.ingest.memoryMb}
    events:
      - rabbitmq:
          arn: ${self:custom.brokerArn}
          basicAuthArn: ${self:custom.brokerSecretArn}
          virtualHost: ${self:custom.mappingVirtualHost}
          queue: ${self:custom.usageQueue}
          batchSize: ${self:custom.built.functions.ingest.batchSize}

  # The framework leaves out a function that is null.
  tmsCallback: ${self:custom.tms.functions.tmsCallback, null}
  deliverTms: ${self:custom.tms.functions.deliverTms, null}

  deliverMiddleware:
    handler: deliver.handler
    package: { artifact: build/deliver.zip }
    role: DeliverMiddlewareRole
    timeout: ${self:custom.built.functions.deliverMiddleware.timeoutSeconds}
    memorySize: ${self:custom.built.functions.deliverMiddleware.memoryMb}
    vpc: ${self:custom.vpc}
    environment: { RECEIVER: middleware }
    events:
      - stream:
          type: dynamodb
          arn: !GetAtt BlocksTable.StreamArn
          startingPosition: TRIM_HORIZON
          maximumRetryAttempts: 3
          batchSize: ${self:custom.built.functions.deliverMiddleware.batchSize}
          filterPatterns: ${self:custom.built.streamFilters.middleware}

  sweep:
    handler: sweep.handler
    package: { artifact: build/sweep.zip }
    role: SweepRole
    timeout: ${self:custom.built.functions.sweep.timeoutSeconds}
    memorySize: ${self:custom.built.functions.sweep.memoryMb}
    vpc: ${self:custom.vpc}
    # The next minute's run is the retry.
    maximumRetryAttempts: 0
    events:
      - schedule: rate(1 minute)

  # It must stay outside the VPC, so that a webhook's URL cannot reach the private network. So must `api`, which sends
  # the samples.
  webhooks:
    handler: webhooks.handler
    package: { artifact: build/webhooks.zip }
    role: WebhooksRole
    timeout: ${self:custom.built.functions.webhooks.timeoutSeconds}
    memorySize: ${self:custom.built.functions.webhooks.memoryMb}
    # Names are looked up on these threads. With Node's four, one endpoint's stalled look-ups would delay the others.
    environment: { UV_THREADPOOL_SIZE: "64" }
    maximumRetryAttempts: 0
    events:
      - schedule: rate(1 minute)

  api:
    handler: api.handler
    package: { artifact: build/api.zip }
    role: ApiRole
    timeout: ${self:custom.built.functions.api.timeoutSeconds}
    memorySize: ${self:custom.built.functions.api.memoryMb}
    # It is a cap too, so stuck requests leave the rest of the account's concurrency to the other functions.
    # `npm run deploy` works out what the account allows, since a new one can reserve none.
    reservedConcurrency: ${env:API_CONCURRENCY, null}
    environment:
      CUSTOMER_LINKS: ${env:CUSTOMER_LINKS, ''}
      CONSOLE_ORIGIN: ${self:custom.console.origin, ''}
    events: ${self:custom.built.apiEvents}

  console: ${self:custom.console.functions.console, null}

resources: ${file(build/resources.json)}
