apiVersion: 1
providers:
  - name: sayagain
    folder: sayagain
    type: file
    options: {path: /etc/grafana/dashboards}
