apiVersion: 1
providers:
  - name: loadvane
    folder: Loadvane
    type: file
    options: {path: /etc/loadvane/dashboards}
