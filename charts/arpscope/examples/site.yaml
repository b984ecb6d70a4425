# A shop whose nodes carry the label site=store-12.
apiVersion: edge.arpscope.dev/v1alpha1
kind: Site
metadata:
  name: store-12
spec:
  nodeSelector:
    matchLabels: {site: store-12}
  scan:
    # Controllers that must never be probed. They are still listed when overheard.
    exclude: [192.168.1.200-192.168.1.219]
  # For all the nodes together, since their replies add up on an access point's port.
  lanRate: 12
  rollout: {canary: 1, soak: 5m}
  client: {enabled: true}
  baseline: {enabled: true}
