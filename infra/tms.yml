# The parts of serverless.yml that only a deployment with TMS_URL has.
url: ${env:TMS_URL}
secretArn: ${env:TMS_SECRET_ARN}
queue: &queue ${env:TMS_QUEUE, 'q.quota.${sls:stage}.tms'}
binding: ${env:TMS_EXCHANGE} ${env:TMS_ROUTING_KEY}

functions:
  tmsCallback:
    handler: tms-callback.handler
    package: { artifact: build/tms-callback.zip }
    role: TmsCallbackRole
    timeout: ${self:custom.built.functions.tmsCallback.timeoutSeconds}
    memorySize: ${self:custom.built.functions.tmsCallback.memoryMb}
    events:
      - rabbitmq:
          arn: ${self:custom.brokerArn}
          basicAuthArn: ${self:custom.brokerSecretArn}
          virtualHost: ${self:custom.mappingVirtualHost}
          queue: *queue
          batchSize: ${self:custom.built.functions.tmsCallback.batchSize}

  deliverTms:
    handler: deliver.handler
    package: { artifact: build/deliver.zip }
    role: DeliverTmsRole
    timeout: ${self:custom.built.functions.deliverTms.timeoutSeconds}
    memorySize: ${self:custom.built.functions.deliverTms.memoryMb}
    vpc: ${self:custom.vpc}
    environment: { RECEIVER: tms }
    events:
      - stream:
          type: dynamodb
          arn: !GetAtt BlocksTable.StreamArn
          startingPosition: TRIM_HORIZON
          # The sweep retries whatever the stream gives up on.
          maximumRetryAttempts: 3
          batchSize: ${self:custom.built.functions.deliverTms.batchSize}
          filterPatterns: ${self:custom.built.streamFilters.tms}
