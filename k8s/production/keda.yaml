apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: hookwell-processor
spec:
  scaleTargetRef: { name: hookwell-processor }
  minReplicaCount: 2
  # An outage of the database grows the queues too, so the cap is its connection budget:
  # (8 replicas + 1 in a rollout) x 16 connections = 144 of 200. Each SQL effect adds 8 per replica.
  maxReplicaCount: 8
  # The events queue, and each busy effect's queue. HTTP, because over AMQP only ready messages count.
  triggers:
    - type: rabbitmq
      authenticationRef: { name: hookwell-broker }
      metadata:
        protocol: http
        host: http://hookwell-broker.hookwell.svc:15672/
        queueName: hookwell.events
        mode: QueueLength
        value: "200"
    - type: rabbitmq
      authenticationRef: { name: hookwell-broker }
      metadata:
        protocol: http
        host: http://hookwell-broker.hookwell.svc:15672/
        queueName: hookwell.runs.app
        mode: QueueLength
        value: "2000"
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: hookwell-broker
spec:
  secretTargetRef:
    - { parameter: username, name: hookwell-broker-default-user, key: username }
    - { parameter: password, name: hookwell-broker-default-user, key: password }
