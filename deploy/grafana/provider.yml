apiVersion: 1
providers:
  - name: streamconf
    type: file
    options:
      path: /etc/dashboards
