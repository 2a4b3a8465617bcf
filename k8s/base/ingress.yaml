# Only webhooks come in from outside. Reach the console with `kubectl port-forward`, or an Ingress of your own.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hookwell
  annotations:
    # GitHub sends up to 25 MB. Other controllers have their own setting.
    nginx.ingress.kubernetes.io/proxy-body-size: 26m
spec:
  tls:
    - { hosts: [hooks.example.com], secretName: hookwell-tls }
  rules:
    - host: hooks.example.com
      http:
        paths:
          - path: /in/
            pathType: Prefix
            backend:
              service: { name: hookwell-ingest, port: { name: http } }
