# Needs the RabbitMQ Cluster Operator 2.11 or later, CloudNativePG and KEDA.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hookwell
resources: [../base, rabbitmq.yaml, postgres.yaml, keda.yaml]
patches:
  - path: ingest.patch.yaml
  - path: processor.patch.yaml
