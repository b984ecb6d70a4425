# Watches a LAN that only the second NIC of one node can reach.
apiVersion: edge.arpscope.dev/v1alpha1
kind: Arpscan
metadata:
  name: back-office
  namespace: arpscope
  labels: {arpscope.dev/site: store-12}
spec:
  hostNetwork: true
  nodeSelector: {kubernetes.io/hostname: edge-1}
  scan:
    rate: 5
    interfaces:
      - name: eth1
        targets: [192.168.1.128/25]
