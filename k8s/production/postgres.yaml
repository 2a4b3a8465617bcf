apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: hookwell-ledger
spec:
  instances: 3
  storage: { size: 100Gi }
  resources:
    requests: { cpu: "1", memory: 4Gi }
    limits: { memory: 4Gi }
  postgresql:
    # Otherwise a failover could forget that an effect was performed.
    synchronous: { method: any, number: 1, dataDurability: required }
    parameters:
      max_connections: "200"
      shared_buffers: 1GB
