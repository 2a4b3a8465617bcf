# The keys that the base expects. Ingest faces the internet, so it gets neither the database nor any token.
# Both services refuse these placeholders. Make the admin token with `openssl rand -hex 32`.
apiVersion: v1
kind: Secret
metadata: { name: hookwell-ingest, namespace: hookwell }
stringData:
  amqp-url: amqp://user:password@rabbitmq.example.com/
  stripe-webhook-secret: whsec_replace_me
---
apiVersion: v1
kind: Secret
metadata: { name: hookwell-processor, namespace: hookwell }
stringData:
  amqp-url: amqp://user:password@rabbitmq.example.com/
  database-url: postgres://user:password@postgres.example.com/hookwell
  admin-token: replace-me
  app-url: https://app.example.com/webhooks
  app-signing-secret: whsec_cmVwbGFjZS1tZQ==
