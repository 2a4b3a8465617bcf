apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata:
  name: hookwell-broker
spec:
  # A confirm means that two of the three have the event on disk.
  replicas: 3
  image: rabbitmq:4.2-management
  persistence: { storage: 50Gi }
  resources:
    requests: { cpu: "1", memory: 2Gi }
    limits: { memory: 2Gi }
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: { app.kubernetes.io/name: hookwell-broker }
  # For the namespace's restricted profile.
  override:
    statefulSet:
      spec:
        template:
          spec:
            securityContext:
              runAsNonRoot: true
              runAsUser: 999
              fsGroup: 999
              seccompProfile: { type: RuntimeDefault }
            containers:
              - name: rabbitmq
                securityContext: &restricted
                  allowPrivilegeEscalation: false
                  capabilities: { drop: [ALL] }
            initContainers:
              - name: setup-container
                securityContext: *restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hookwell-broker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: hookwell-broker }
