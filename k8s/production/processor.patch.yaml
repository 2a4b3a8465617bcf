apiVersion: apps/v1
kind: Deployment
metadata:
  name: hookwell-processor
spec:
  # KEDA decides.
  replicas: null
  template:
    spec:
      containers:
        - name: processor
          env:
            - name: AMQP_URL
              valueFrom: { secretKeyRef: { name: hookwell-broker-default-user, key: connection_string } }
            - name: LEDGER_URI
              valueFrom: { secretKeyRef: { name: hookwell-ledger-app, key: uri } }
            - name: DATABASE_URL
              value: $(LEDGER_URI)?sslmode=verify-full&sslrootcert=/etc/hookwell/ledger-ca/ca.crt
              valueFrom: null
          volumeMounts:
            - { name: ledger-ca, mountPath: /etc/hookwell/ledger-ca, readOnly: true }
      volumes:
        - name: ledger-ca
          secret:
            secretName: hookwell-ledger-ca
            # That Secret also holds the authority's private key.
            items: [{ key: ca.crt, path: ca.crt }]
