//! Hookwell's ingest service: verifies webhooks and has RabbitMQ confirm them.
