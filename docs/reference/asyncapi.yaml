asyncapi: 3.0.0
info:
  title: Paylatch's public topics
  version: "1"
  description: >-
    Except on the two mirrors of settlements, values are Avro in single-object encoding: C3 01, the
    schema's CRC-64-AVRO fingerprint, then the record.
    Read with isolation.level=read_committed. PAYLATCH_TOPIC_PREFIX replaces the
    "paylatch" in each address. Operations are named from Paylatch's side.
defaultContentType: application/octet-stream

channels:
  intents:
    address: paylatch.intents
    description: Signed proposals from platforms, with any key and any partitioner.
    bindings:
      kafka:
        topicConfiguration:
          retention.ms: 604800000
    messages:
      intent:
        headers:
          $ref: "#/components/schemas/proof"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../../schemas/paylatch_schemas/avro/intent.v2.avsc
      intent_json:
        description: UTF-8 JSON with the Avro form's fields. Here a tool call may be any JSON value.
        contentType: application/json
        headers:
          $ref: "#/components/schemas/proof"
        payload:
          type: object
          required: [account, agent, intent_id, amount, currency, expires_at]
          additionalProperties: false
          properties:
            account: {type: string}
            agent: {type: string}
            intent_id: {type: string}
            amount: {type: string}
            currency: {type: string}
            expires_at: {type: string, format: date-time}
            payee: {type: [string, "null"]}
            refund_of: {type: [string, "null"]}
            reverses: {type: [string, "null"]}
            reference: {type: [string, "null"]}
            invoice_total: {type: [string, "null"]}
            run: {type: [string, "null"]}
            task: {type: [string, "null"]}
            description: {type: [string, "null"]}
            confidence: {type: [number, "null"], minimum: 0, maximum: 100}
            evidence: {type: [object, "null"]}
            execute_at: {type: [string, "null"], format: date-time}
            capture: {enum: [automatic, manual, null]}
            metadata:
              type: [object, "null"]
              maxProperties: 20
              propertyNames: {minLength: 1, maxLength: 40}
              additionalProperties: {type: string, maxLength: 256}
  results:
    address: paylatch.results
    description: At least one answer to each record of the intents topic, under that record's key.
    bindings:
      kafka:
        topicConfiguration:
          retention.ms: 2592000000
    messages:
      result:
        headers:
          $ref: "#/components/schemas/about_wait"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../../schemas/paylatch_schemas/avro/result.v1.avsc
  decisions:
    address: paylatch.decisions
    description: Each ruling on a payment. Keyed ACCOUNT/INTENT_ID.
    bindings:
      kafka:
        topicConfiguration:
          retention.ms: -1
    messages:
      decision:
        headers:
          $ref: "#/components/schemas/about_payment"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../../schemas/paylatch_schemas/avro/decision.v1.avsc
  approvals:
    address: paylatch.approvals
    description: Each request for approval, and each signature. Keyed ACCOUNT/INTENT_ID.
    bindings:
      kafka:
        topicConfiguration:
          retention.ms: -1
    messages:
      approval:
        headers:
          $ref: "#/components/schemas/about_payment"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../../schemas/paylatch_schemas/avro/approval.v1.avsc
  attempts:
    address: paylatch.attempts
    description: A hold's capture, each send, each new answer from the rail, and each conclusion. Keyed ACCOUNT/INTENT_ID.
    bindings:
      kafka:
        topicConfiguration:
          retention.ms: -1
    messages:
      attempt:
        headers:
          $ref: "#/components/schemas/about_payment"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../../schemas/paylatch_schemas/avro/attempt.v1.avsc
  callbacks:
    address: paylatch.callbacks
    description: Each new thing that a provider said unasked. Keyed ACCOUNT/INTENT_ID.
    bindings:
      kafka:
        topicConfiguration:
          retention.ms: -1
    messages:
      callback:
        headers:
          $ref: "#/components/schemas/about_payment"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../../schemas/paylatch_schemas/avro/callback.v1.avsc
  settlements:
    address: paylatch.settlements
    description: Each movement of money. Keyed ACCOUNT/INTENT_ID.
    bindings:
      kafka:
        topicConfiguration:
          retention.ms: -1
    messages:
      settlement:
        headers:
          $ref: "#/components/schemas/about_payment"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../../schemas/paylatch_schemas/avro/settlement.v1.avsc
  settlements.json:
    address: paylatch.settlements.json
    description: A copy of settlements in UTF-8 JSON, if PAYLATCH_MIRRORS names json.
    bindings:
      kafka:
        topicConfiguration:
          retention.ms: -1
    messages:
      settlement:
        contentType: application/json
        headers:
          $ref: "#/components/schemas/about_payment"
        payload:
          type: object
          required:
            [event_id, account, intent_id, seq, recorded_at, agent, kind, amount_minor, currency, payee,
             reference, refund_of, reverses, rail, funding, provider_ref, sent_at, booked_on, postings]
          properties:
            event_id: {type: string}
            account: {type: string}
            intent_id: {type: [string, "null"]}
            seq: {type: integer}
            recorded_at: {type: string, format: date-time}
            agent: {type: [string, "null"]}
            kind: {enum: [payment, refund, reversal, return, fee, correction]}
            amount_minor: {type: integer}
            currency: {type: string}
            payee: {type: [string, "null"]}
            reference: {type: [string, "null"]}
            refund_of: {type: [string, "null"]}
            reverses: {type: [string, "null"]}
            rail: {type: [string, "null"]}
            funding: {type: [string, "null"]}
            provider_ref: {type: [string, "null"]}
            sent_at: {type: [string, "null"], format: date-time}
            booked_on: {type: [string, "null"], format: date}
            postings:
              type: array
              items:
                type: object
                required: [account, amount_minor]
                properties:
                  account: {type: string}
                  amount_minor: {type: integer}
  settlements.confluent:
    address: paylatch.settlements.confluent
    description: >-
      A copy of settlements, if PAYLATCH_MIRRORS names confluent. A value is a zero byte, the
      schema's ID in four bytes, then the record. The ID is from PAYLATCH_SCHEMA_REGISTRY, or else
      from the gateway's /v1/registry.
    bindings:
      kafka:
        topicConfiguration:
          retention.ms: -1
    messages:
      settlement:
        bindings:
          kafka:
            schemaIdLocation: payload
            schemaIdPayloadEncoding: confluent
            schemaLookupStrategy: TopicNameStrategy
        headers:
          $ref: "#/components/schemas/about_payment"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../../schemas/paylatch_schemas/avro/settlement.v1.avsc
  runs:
    address: paylatch.runs
    description: Each change to a mandate's run. Keyed ACCOUNT/RUN.
    bindings:
      kafka:
        topicConfiguration:
          retention.ms: -1
    messages:
      run:
        headers:
          $ref: "#/components/schemas/about_payment"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../../schemas/paylatch_schemas/avro/run.v1.avsc
  alerts:
    address: paylatch.alerts
    description: Each alert that the watch raises, keyed by what it is about.
    bindings:
      kafka:
        topicConfiguration:
          retention.ms: 7776000000
    messages:
      alert:
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../../schemas/paylatch_schemas/avro/alert.v1.avsc

operations:
  receive_intents:
    action: receive
    channel:
      $ref: "#/channels/intents"
  send_results:
    action: send
    channel:
      $ref: "#/channels/results"
  send_decisions:
    action: send
    channel:
      $ref: "#/channels/decisions"
  send_approvals:
    action: send
    channel:
      $ref: "#/channels/approvals"
  send_attempts:
    action: send
    channel:
      $ref: "#/channels/attempts"
  send_callbacks:
    action: send
    channel:
      $ref: "#/channels/callbacks"
  send_settlements:
    action: send
    channel:
      $ref: "#/channels/settlements"
  send_settlements_json:
    action: send
    channel:
      $ref: "#/channels/settlements.json"
  send_settlements_confluent:
    action: send
    channel:
      $ref: "#/channels/settlements.confluent"
  send_runs:
    action: send
    channel:
      $ref: "#/channels/runs"
  send_alerts:
    action: send
    channel:
      $ref: "#/channels/alerts"

components:
  schemas:
    proof:
      type: object
      required: [key-id, signature]
      properties:
        key-id:
          type: string
          description: The key_id that registering the agent's public key gave.
        signature:
          type: string
          description: Ed25519 over the value's bytes, in standard base64.
    about_payment:
      type: object
      properties:
        details:
          type: string
          description: >-
            A JSON object with those of metadata, execute_at, delegation, hold_minor and
            captured_minor that the payment has. A settlement never has the last two.
    about_wait:
      type: object
      properties:
        details:
          type: string
          description: A JSON object with waits_for and waits_until, if the payment waits.
