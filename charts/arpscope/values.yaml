# Each value is described in values.schema.json, and in the table in README.md.

image:
  # No image is published. This is the name that `make image` gives.
  repository: localhost/arpscope
  tag: dev
  pullPolicy: IfNotPresent
  pullSecrets: []

maxRate: 1000
namespaces: []
scannerNamespaces: []
clusterDomain: cluster.local
viewers: []
viewersSeeAllEvents: false
openshift: false

log:
  format: text
  level: info

agent:
  scan: {}
  requireSite: false
  port: 9711
  maxBindings: 65536
  deviceMetrics: false
  vendors: ""
  rules: ""
  apiServer: ""
  kubeconfigSecret: ""
  ownAccount: true
  env: []
  affinity: {}
  updateStrategy: RollingUpdate
  maxSurge: 10%
  minReadySeconds: 15
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists
  priorityClassName: ""
  podAnnotations: {}
  resources:
    requests: {cpu: 5m, memory: 24Mi}
    limits: {cpu: 500m, memory: 96Mi}

controller:
  replicas: 1
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 384Mi}

console:
  enabled: false
  replicas: 1
  retention: 400d
  guestRetention: 30d
  databaseSecret: ""
  notifySecret: ""
  replacesCluster: ""
  maxSites: 50
  maxMachines: 25000
  persistence:
    enabled: true
    size: 10Gi
    storageClass: ""
    existingClaim: ""
    file: history.db
  url: ""
  ingress:
    host: ""
    className: ""
    tlsSecret: ""
    annotations: {}
  oidc:
    issuer: ""
    clientId: ""
    clientSecret: ""
    scopes: [email, profile]
    usernameClaim: email
    trustEmail: false
    groupsClaim: groups
    prefix: "oidc:"
    caConfigMap: ""
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 384Mi}

relay:
  hub: ""
  tokenSecret: arpscope-relay
  caConfigMap: ""
  allowEdits: false
  env: []
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}
  resources:
    requests: {cpu: 5m, memory: 24Mi}
    limits: {memory: 192Mi}

poller:
  allowedSecrets: [snmp]

client:
  allowedImages: []
  allowedSecrets: []

monitoring:
  annotations: true
  labels: {}
  machineMetrics: false
  runbookBaseUrl: ""
  podMonitors:
    enabled: false
    interval: 30s
  prometheusRule:
    enabled: false
  dashboards:
    enabled: false
