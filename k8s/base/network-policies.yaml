# Label the namespaces of your ingress controller and of Prometheus: hookwell/ingress=true, hookwell/monitoring=true.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hookwell
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: hookwell }
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{ namespaceSelector: { matchLabels: { hookwell/monitoring: "true" } } }]
      ports: [{ port: ops }]
  egress:
    # DNS, RabbitMQ and an OpenTelemetry Collector.
    - ports: [{ port: 53, protocol: UDP }, { port: 53 }, { port: 5671 }, { port: 5672 }, { port: 4318 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hookwell-ingest
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: hookwell, app.kubernetes.io/component: ingest }
  policyTypes: [Ingress]
  ingress:
    - from: [{ namespaceSelector: { matchLabels: { hookwell/ingress: "true" } } }]
      ports: [{ port: http }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hookwell-processor
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: hookwell, app.kubernetes.io/component: processor }
  policyTypes: [Egress]
  egress:
    # Postgres; providers' APIs, alert channels and destinations. Add the ports that yours listen on.
    - ports: [{ port: 5432 }, { port: 443 }]
