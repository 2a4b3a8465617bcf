apiVersion: 1
providers:
  - name: Hookwell
    options: { path: /etc/grafana/dashboards }
