//! RabbitMQ as it is really run: restarted, under policies and shared between installations.
