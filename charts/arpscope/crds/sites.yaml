---
# Generated from lib/api/src/resource by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.edge.arpscope.dev
spec:
  group: edge.arpscope.dev
  names:
    categories:
    - arpscope
    kind: Site
    plural: sites
    singular: site
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.nodes.total
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.reporting
      name: Reporting
      type: integer
    - jsonPath: .status.nodes.updated
      name: Updated
      type: integer
    - jsonPath: .status.summary.online
      name: Online
      type: integer
    - jsonPath: .status.summary.conflicts
      name: Conflicts
      type: integer
    - jsonPath: .status.summary.missing
      name: Missing
      type: integer
    - jsonPath: .status.summary.unknown
      name: Unknown
      type: integer
    - jsonPath: .status.rollout.phase
      name: Rollout
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.summary.guests
      name: Guests
      priority: 1
      type: integer
    - jsonPath: .status.summary.strays
      name: Strays
      priority: 1
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The nodes that share a LAN. Two Sites may use the same addresses.
        properties:
          spec:
            description: Which nodes share the LAN, and how they watch it.
            properties:
              baseline:
                description: A Job that declares everything online as a Device, once.
                properties:
                  enabled:
                    default: false
                    description: Whether the Job runs. After one success it never runs again.
                    type: boolean
                type: object
              client:
                description: An idle pod on one of the Site's nodes, to exec into and scan from.
                properties:
                  enabled:
                    default: false
                    description: Whether the client runs.
                    type: boolean
                  image:
                    description: "One of the images that the chart allows. Default: arpscope's."
                    maxLength: 512
                    minLength: 1
                    pattern: ^\S+$
                    type: string
                  secrets:
                    description: Secrets to mount read-only, from among those that the chart allows.
                    items:
                      description: A Secret, and where the client finds it.
                      properties:
                        mountPath:
                          description: The absolute path to mount it at.
                          maxLength: 256
                          pattern: ^/[^:]+$
                          type: string
                        name:
                          description: A Secret in the controller's namespace.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - mountPath
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - mountPath
                    x-kubernetes-list-type: map
                type: object
                x-kubernetes-validations:
                - fieldPath: .image
                  message: "cannot be changed while the client is enabled: disable it first"
                  rule: "!(oldSelf.enabled && self.enabled && has(oldSelf.image)) || (has(self.image) && self.image == oldSelf.image)"
              deletionPolicy:
                default: Delete
                description: "Whether deleting the Site deletes its Devices: Delete or Retain."
                enum:
                - Delete
                - Retain
                type: string
              guests:
                description: Machines that match any of these count as guests, and not as unknown.
                items:
                  description: A machine matches if it matches every field that is set.
                  minProperties: 1
                  properties:
                    addresses:
                      description: Its address is in one of these.
                      items:
                        maxLength: 31
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            must be an IPv4 address, a CIDR, FIRST-LAST, NETWORK:MASK, or a range such as
                            198.18.0.10-60
                          rule: >-
                            self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])(/(3[0-2]|[12]?[0-9])|[-:]((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))?$') || (size(self.split('.')) == 4 && self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.])*([*]|(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])-(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))([.]([*]|0-255))*$'))
                        - message: the range ends before it starts
                          rule: "!self.matches('^([0-9]+[.])*[0-9]+-[0-9]+([.]([*]|0-255))*$') || [self.find('[0-9]+-[0-9]+').split('-')].all(n, int(n[0]) <= int(n[1]))"
                        - message: the range ends before it starts
                          rule: "!self.matches('^([0-9]+[.]){3}[0-9]+-([0-9]+[.]){3}[0-9]+$') || [self.replace('-', '.').split('.')].all(n, ((int(n[4]) - int(n[0])) * 256 + int(n[5]) - int(n[1])) * 65536 + (int(n[6]) - int(n[2])) * 256 + int(n[7]) - int(n[3]) >= 0)"
                        - message: the mask's one bits must come first
                          rule: "!self.contains(':') || self.matches(':(255[.]){0,3}(255|254|252|248|240|224|192|128|0)([.]0){0,3}$')"
                      maxItems: 16
                      minItems: 1
                      type: array
                    localMac:
                      description: Whether its MAC is locally administered, as a phone's random one is.
                      type: boolean
                    type:
                      description: Its type, such as Phone, in any case.
                      maxLength: 64
                      minLength: 1
                      type: string
                  type: object
                maxItems: 16
                type: array
              lanRate:
                description: A ceiling, in frames a second, for all the Site's nodes together.
                format: int32
                maximum: 1000000
                minimum: 1
                type: integer
              nodeSelector:
                description: >-
                  Selects the Site's nodes by label. An empty selector matches all, and none at
                  all matches none.
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: must be set for In and NotIn, and only for those
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              priority:
                default: 0
                description: A node that several Sites select belongs to the one with the highest priority.
                format: int32
                type: integer
              rollout:
                description: How a change of scan or lanRate reaches the nodes.
                properties:
                  canary:
                    description: "How many nodes get a change first: a count, or a percentage such as \"25%\". Default: 1."
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count from 1 up, or a percentage from 1% to 100%
                      rule: "type(self) == int ? self >= 1 : self.matches('^(100|[1-9][0-9]?)%$')"
                  paused:
                    default: false
                    description: Holds a rollout where it is. Pausing and resuming also retries a halted one.
                    type: boolean
                  soak:
                    description: "How long the canaries must stay Ready before the rest follow. Default: 2m."
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                type: object
              scan:
                description: Scan settings for the Site's nodes, above the chart's.
                properties:
                  exclude:
                    description: >-
                      Addresses that are never probed. Unlike other fields, this adds up over all
                      layers.
                    items:
                      maxLength: 31
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must be an IPv4 address, a CIDR, FIRST-LAST, NETWORK:MASK, or a range such as
                          198.18.0.10-60
                        rule: >-
                          self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])(/(3[0-2]|[12]?[0-9])|[-:]((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))?$') || (size(self.split('.')) == 4 && self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.])*([*]|(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])-(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))([.]([*]|0-255))*$'))
                      - message: the range ends before it starts
                        rule: "!self.matches('^([0-9]+[.])*[0-9]+-[0-9]+([.]([*]|0-255))*$') || [self.find('[0-9]+-[0-9]+').split('-')].all(n, int(n[0]) <= int(n[1]))"
                      - message: the range ends before it starts
                        rule: "!self.matches('^([0-9]+[.]){3}[0-9]+-([0-9]+[.]){3}[0-9]+$') || [self.replace('-', '.').split('.')].all(n, ((int(n[4]) - int(n[0])) * 256 + int(n[5]) - int(n[1])) * 65536 + (int(n[6]) - int(n[2])) * 256 + int(n[7]) - int(n[3]) >= 0)"
                      - message: the mask's one bits must come first
                        rule: "!self.contains(':') || self.matches(':(255[.]){0,3}(255|254|252|248|240|224|192|128|0)([.]0){0,3}$')"
                    maxItems: 1024
                    type: array
                  forgetAfter:
                    description: "How long an offline device stays in the inventory. Default: 7d."
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                  identify:
                    description: How machines' identities are learnt. Each does all that those before it do.
                    enum:
                    - "Off"
                    - Listen
                    - Ask
                    type: string
                  interfaces:
                    description: "The interfaces to watch. Default: eth0, else the default route's."
                    items:
                      description: One interface, or one VLAN on it.
                      properties:
                        name:
                          description: >-
                            A name, or a glob with * and ?. A glob never matches CNI, container or enslaved
                            links.
                          maxLength: 32
                          minLength: 1
                          pattern: ^[^\s/:]+$
                          type: string
                        sourceIP:
                          description: "The address to ask from. Default: the interface's own in each target's subnet."
                          maxLength: 15
                          type: string
                          x-kubernetes-validations:
                          - message: must be an IPv4 address
                            rule: >-
                              self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])$')
                        targets:
                          description: "The addresses to watch. Default: the interface's subnets, of which public ones are only listened to."
                          items:
                            maxLength: 31
                            type: string
                            x-kubernetes-validations:
                            - message: >-
                                must be an IPv4 address, a CIDR, FIRST-LAST, NETWORK:MASK, or a range such as
                                198.18.0.10-60
                              rule: >-
                                self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])(/(3[0-2]|[12]?[0-9])|[-:]((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))?$') || (size(self.split('.')) == 4 && self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.])*([*]|(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])-(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))([.]([*]|0-255))*$'))
                            - message: the range ends before it starts
                              rule: "!self.matches('^([0-9]+[.])*[0-9]+-[0-9]+([.]([*]|0-255))*$') || [self.find('[0-9]+-[0-9]+').split('-')].all(n, int(n[0]) <= int(n[1]))"
                            - message: the range ends before it starts
                              rule: "!self.matches('^([0-9]+[.]){3}[0-9]+-([0-9]+[.]){3}[0-9]+$') || [self.replace('-', '.').split('.')].all(n, ((int(n[4]) - int(n[0])) * 256 + int(n[5]) - int(n[1])) * 65536 + (int(n[6]) - int(n[2])) * 256 + int(n[7]) - int(n[3]) >= 0)"
                            - message: the mask's one bits must come first
                              rule: "!self.contains(':') || self.matches(':(255[.]){0,3}(255|254|252|248|240|224|192|128|0)([.]0){0,3}$')"
                          maxItems: 64
                          type: array
                        vlan:
                          description: Tag probes with this VLAN, and listen only to it.
                          format: int32
                          maximum: 4094
                          minimum: 1
                          type: integer
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                  mode:
                    description: Whether probes are sent.
                    enum:
                    - Active
                    - Passive
                    type: string
                  offlineAfter:
                    description: "How long a device must leave probes unanswered, at least three of them, to be Offline. Default: 2m."
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                  rate:
                    description: "Frames a second on each switch port, over all that the agent sends there. Default: 10."
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  refreshInterval:
                    description: "How long a known device may be silent before it is asked for by unicast. Default: 30s."
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                  sweepInterval:
                    description: "How often every target is asked for by broadcast. Default: 5m."
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                type: object
                x-kubernetes-validations:
                - fieldPath: .sweepInterval
                  message: must be at least 100ms
                  rule: "!has(self.sweepInterval) || (self.sweepInterval.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.sweepInterval) >= duration('100ms') : self.sweepInterval.matches('[1-9]'))"
                - fieldPath: .refreshInterval
                  message: must be at least 100ms
                  rule: "!has(self.refreshInterval) || (self.refreshInterval.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.refreshInterval) >= duration('100ms') : self.refreshInterval.matches('[1-9]'))"
                - fieldPath: .offlineAfter
                  message: must be at least 100ms
                  rule: "!has(self.offlineAfter) || (self.offlineAfter.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.offlineAfter) >= duration('100ms') : self.offlineAfter.matches('[1-9]'))"
                - fieldPath: .forgetAfter
                  message: must be at least 100ms
                  rule: "!has(self.forgetAfter) || (self.forgetAfter.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.forgetAfter) >= duration('100ms') : self.forgetAfter.matches('[1-9]'))"
              watchers:
                description: >-
                  How many of the Site's nodes watch each address. Unset, every node watches
                  everything.
                format: int32
                maximum: 1000
                minimum: 1
                type: integer
            type: object
          status:
            description: What the controller makes of the Site's nodes and their reports.
            properties:
              client:
                description: The client's Deployment.
                properties:
                  message:
                    description: The result, or the cause of a delay or a failure.
                    type: string
                  name:
                    description: The object's name, in the controller's namespace.
                    type: string
                  state:
                    description: Pending, Running, Succeeded or Failed.
                    enum:
                    - Pending
                    - Running
                    - Suspended
                    - Succeeded
                    - Failed
                    type: string
                required:
                - name
                - state
                type: object
              conditions:
                description: >-
                  Ready, SiteUnreachable, AddressConflict, RolloutHalted, MembershipTie and,
                  while it holds, RateWithheld.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              conflicts:
                description: The first 20 addresses that several machines claim.
                items:
                  description: An address that several machines claim.
                  properties:
                    ip:
                      description: The address.
                      format: ipv4
                      type: string
                    macs:
                      description: The MACs that claim it.
                      items:
                        pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                        type: string
                      type: array
                    seenBy:
                      description: The nodes and scanners that hear any of them.
                      items:
                        type: string
                      type: array
                  required:
                  - ip
                  - macs
                  - seenBy
                  type: object
                type: array
              modules:
                description: The Site's modules in order, each with what it waits for.
                items:
                  description: Where one module stands.
                  properties:
                    message:
                      description: What it waits for, or what went wrong.
                      type: string
                    name:
                      description: The module.
                      type: string
                    state:
                      description: Ready, Waiting, Failed or Disabled.
                      enum:
                      - Ready
                      - Waiting
                      - Failed
                      - Disabled
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
              namespaces:
                description: The namespaces in which the Site's Devices and StatefulSets are honoured.
                items:
                  type: string
                type: array
              nodeAddresses:
                additionalProperties:
                  type: string
                description: >-
                  The first 256 addresses of nodes that have never reported their MACs, so that
                  they are known as nodes.
                type: object
              nodes:
                description: Counts of the Site's nodes.
                properties:
                  reporting:
                    description: Those whose report is current.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  total:
                    description: Nodes that belong to the Site.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  updated:
                    description: Those whose agent has acknowledged the Site's latest settings.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                required:
                - reporting
                - total
                - updated
                type: object
              observedGeneration:
                description: The generation of the spec that this status is about.
                format: int64
                type: integer
              postInstall:
                description: The baseline Job.
                properties:
                  message:
                    description: The result, or the cause of a delay or a failure.
                    type: string
                  name:
                    description: The object's name, in the controller's namespace.
                    type: string
                  state:
                    description: Pending, Running, Succeeded or Failed.
                    enum:
                    - Pending
                    - Running
                    - Suspended
                    - Succeeded
                    - Failed
                    type: string
                required:
                - name
                - state
                type: object
              rateShares:
                additionalProperties:
                  description: One node's part of lanRate.
                  properties:
                    granted:
                      default: 0
                      description: The most that the node is given in its spec.rateShare.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    held:
                      description: A larger share that the node is not known to have given up.
                      properties:
                        rate:
                          description: Frames a second.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        since:
                          description: When its share was lowered, or it left the Site.
                          format: date-time
                          type: string
                      required:
                      - rate
                      - since
                      type: object
                    offLan:
                      description: Its peers can tell that it has left the LAN, so what it holds is not set aside.
                      type: boolean
                  type: object
                description: >-
                  With a lanRate, each node's part of it, and what a node that can't be told of a
                  change may still be using.
                type: object
              rollout:
                description: Where a change of settings stands.
                properties:
                  canaries:
                    description: The nodes that have the candidate. None is ever replaced.
                    items:
                      type: string
                    type: array
                  candidate:
                    description: The settings that the canaries try.
                    properties:
                      hash:
                        description: A digest of scan.
                        type: string
                      lanRate:
                        description: The Site's spec.lanRate at the time.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      scan:
                        description: The Site's spec.scan at the time.
                        properties:
                          exclude:
                            description: >-
                              Addresses that are never probed. Unlike other fields, this adds up over all
                              layers.
                            items:
                              maxLength: 31
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  must be an IPv4 address, a CIDR, FIRST-LAST, NETWORK:MASK, or a range such as
                                  198.18.0.10-60
                                rule: >-
                                  self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])(/(3[0-2]|[12]?[0-9])|[-:]((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))?$') || (size(self.split('.')) == 4 && self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.])*([*]|(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])-(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))([.]([*]|0-255))*$'))
                              - message: the range ends before it starts
                                rule: "!self.matches('^([0-9]+[.])*[0-9]+-[0-9]+([.]([*]|0-255))*$') || [self.find('[0-9]+-[0-9]+').split('-')].all(n, int(n[0]) <= int(n[1]))"
                              - message: the range ends before it starts
                                rule: "!self.matches('^([0-9]+[.]){3}[0-9]+-([0-9]+[.]){3}[0-9]+$') || [self.replace('-', '.').split('.')].all(n, ((int(n[4]) - int(n[0])) * 256 + int(n[5]) - int(n[1])) * 65536 + (int(n[6]) - int(n[2])) * 256 + int(n[7]) - int(n[3]) >= 0)"
                              - message: the mask's one bits must come first
                                rule: "!self.contains(':') || self.matches(':(255[.]){0,3}(255|254|252|248|240|224|192|128|0)([.]0){0,3}$')"
                            maxItems: 1024
                            type: array
                          forgetAfter:
                            description: "How long an offline device stays in the inventory. Default: 7d."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          identify:
                            description: How machines' identities are learnt. Each does all that those before it do.
                            enum:
                            - "Off"
                            - Listen
                            - Ask
                            type: string
                          interfaces:
                            description: "The interfaces to watch. Default: eth0, else the default route's."
                            items:
                              description: One interface, or one VLAN on it.
                              properties:
                                name:
                                  description: >-
                                    A name, or a glob with * and ?. A glob never matches CNI, container or enslaved
                                    links.
                                  maxLength: 32
                                  minLength: 1
                                  pattern: ^[^\s/:]+$
                                  type: string
                                sourceIP:
                                  description: "The address to ask from. Default: the interface's own in each target's subnet."
                                  maxLength: 15
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be an IPv4 address
                                    rule: >-
                                      self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])$')
                                targets:
                                  description: "The addresses to watch. Default: the interface's subnets, of which public ones are only listened to."
                                  items:
                                    maxLength: 31
                                    type: string
                                    x-kubernetes-validations:
                                    - message: >-
                                        must be an IPv4 address, a CIDR, FIRST-LAST, NETWORK:MASK, or a range such as
                                        198.18.0.10-60
                                      rule: >-
                                        self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])(/(3[0-2]|[12]?[0-9])|[-:]((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))?$') || (size(self.split('.')) == 4 && self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.])*([*]|(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])-(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))([.]([*]|0-255))*$'))
                                    - message: the range ends before it starts
                                      rule: "!self.matches('^([0-9]+[.])*[0-9]+-[0-9]+([.]([*]|0-255))*$') || [self.find('[0-9]+-[0-9]+').split('-')].all(n, int(n[0]) <= int(n[1]))"
                                    - message: the range ends before it starts
                                      rule: "!self.matches('^([0-9]+[.]){3}[0-9]+-([0-9]+[.]){3}[0-9]+$') || [self.replace('-', '.').split('.')].all(n, ((int(n[4]) - int(n[0])) * 256 + int(n[5]) - int(n[1])) * 65536 + (int(n[6]) - int(n[2])) * 256 + int(n[7]) - int(n[3]) >= 0)"
                                    - message: the mask's one bits must come first
                                      rule: "!self.contains(':') || self.matches(':(255[.]){0,3}(255|254|252|248|240|224|192|128|0)([.]0){0,3}$')"
                                  maxItems: 64
                                  type: array
                                vlan:
                                  description: Tag probes with this VLAN, and listen only to it.
                                  format: int32
                                  maximum: 4094
                                  minimum: 1
                                  type: integer
                              required:
                              - name
                              type: object
                            maxItems: 16
                            type: array
                          mode:
                            description: Whether probes are sent.
                            enum:
                            - Active
                            - Passive
                            type: string
                          offlineAfter:
                            description: "How long a device must leave probes unanswered, at least three of them, to be Offline. Default: 2m."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          rate:
                            description: "Frames a second on each switch port, over all that the agent sends there. Default: 10."
                            format: int32
                            maximum: 1000000
                            minimum: 1
                            type: integer
                          refreshInterval:
                            description: "How long a known device may be silent before it is asked for by unicast. Default: 30s."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          sweepInterval:
                            description: "How often every target is asked for by broadcast. Default: 5m."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .sweepInterval
                          message: must be at least 100ms
                          rule: "!has(self.sweepInterval) || (self.sweepInterval.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.sweepInterval) >= duration('100ms') : self.sweepInterval.matches('[1-9]'))"
                        - fieldPath: .refreshInterval
                          message: must be at least 100ms
                          rule: "!has(self.refreshInterval) || (self.refreshInterval.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.refreshInterval) >= duration('100ms') : self.refreshInterval.matches('[1-9]'))"
                        - fieldPath: .offlineAfter
                          message: must be at least 100ms
                          rule: "!has(self.offlineAfter) || (self.offlineAfter.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.offlineAfter) >= duration('100ms') : self.offlineAfter.matches('[1-9]'))"
                        - fieldPath: .forgetAfter
                          message: must be at least 100ms
                          rule: "!has(self.forgetAfter) || (self.forgetAfter.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.forgetAfter) >= duration('100ms') : self.forgetAfter.matches('[1-9]'))"
                    required:
                    - hash
                    type: object
                  message:
                    description: What it waits for, or why it halted.
                    type: string
                  phase:
                    description: Complete, Progressing, Soaking, Paused or Halted.
                    enum:
                    - Complete
                    - Progressing
                    - Soaking
                    - Paused
                    - Halted
                    type: string
                  soakingSince:
                    description: When the last canary had swept with the candidate.
                    format: date-time
                    type: string
                  stable:
                    description: The last good settings, which every node but the canaries has.
                    properties:
                      hash:
                        description: A digest of scan.
                        type: string
                      lanRate:
                        description: The Site's spec.lanRate at the time.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      scan:
                        description: The Site's spec.scan at the time.
                        properties:
                          exclude:
                            description: >-
                              Addresses that are never probed. Unlike other fields, this adds up over all
                              layers.
                            items:
                              maxLength: 31
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  must be an IPv4 address, a CIDR, FIRST-LAST, NETWORK:MASK, or a range such as
                                  198.18.0.10-60
                                rule: >-
                                  self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])(/(3[0-2]|[12]?[0-9])|[-:]((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))?$') || (size(self.split('.')) == 4 && self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.])*([*]|(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])-(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))([.]([*]|0-255))*$'))
                              - message: the range ends before it starts
                                rule: "!self.matches('^([0-9]+[.])*[0-9]+-[0-9]+([.]([*]|0-255))*$') || [self.find('[0-9]+-[0-9]+').split('-')].all(n, int(n[0]) <= int(n[1]))"
                              - message: the range ends before it starts
                                rule: "!self.matches('^([0-9]+[.]){3}[0-9]+-([0-9]+[.]){3}[0-9]+$') || [self.replace('-', '.').split('.')].all(n, ((int(n[4]) - int(n[0])) * 256 + int(n[5]) - int(n[1])) * 65536 + (int(n[6]) - int(n[2])) * 256 + int(n[7]) - int(n[3]) >= 0)"
                              - message: the mask's one bits must come first
                                rule: "!self.contains(':') || self.matches(':(255[.]){0,3}(255|254|252|248|240|224|192|128|0)([.]0){0,3}$')"
                            maxItems: 1024
                            type: array
                          forgetAfter:
                            description: "How long an offline device stays in the inventory. Default: 7d."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          identify:
                            description: How machines' identities are learnt. Each does all that those before it do.
                            enum:
                            - "Off"
                            - Listen
                            - Ask
                            type: string
                          interfaces:
                            description: "The interfaces to watch. Default: eth0, else the default route's."
                            items:
                              description: One interface, or one VLAN on it.
                              properties:
                                name:
                                  description: >-
                                    A name, or a glob with * and ?. A glob never matches CNI, container or enslaved
                                    links.
                                  maxLength: 32
                                  minLength: 1
                                  pattern: ^[^\s/:]+$
                                  type: string
                                sourceIP:
                                  description: "The address to ask from. Default: the interface's own in each target's subnet."
                                  maxLength: 15
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be an IPv4 address
                                    rule: >-
                                      self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])$')
                                targets:
                                  description: "The addresses to watch. Default: the interface's subnets, of which public ones are only listened to."
                                  items:
                                    maxLength: 31
                                    type: string
                                    x-kubernetes-validations:
                                    - message: >-
                                        must be an IPv4 address, a CIDR, FIRST-LAST, NETWORK:MASK, or a range such as
                                        198.18.0.10-60
                                      rule: >-
                                        self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])(/(3[0-2]|[12]?[0-9])|[-:]((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))?$') || (size(self.split('.')) == 4 && self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.])*([*]|(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])-(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9]))([.]([*]|0-255))*$'))
                                    - message: the range ends before it starts
                                      rule: "!self.matches('^([0-9]+[.])*[0-9]+-[0-9]+([.]([*]|0-255))*$') || [self.find('[0-9]+-[0-9]+').split('-')].all(n, int(n[0]) <= int(n[1]))"
                                    - message: the range ends before it starts
                                      rule: "!self.matches('^([0-9]+[.]){3}[0-9]+-([0-9]+[.]){3}[0-9]+$') || [self.replace('-', '.').split('.')].all(n, ((int(n[4]) - int(n[0])) * 256 + int(n[5]) - int(n[1])) * 65536 + (int(n[6]) - int(n[2])) * 256 + int(n[7]) - int(n[3]) >= 0)"
                                    - message: the mask's one bits must come first
                                      rule: "!self.contains(':') || self.matches(':(255[.]){0,3}(255|254|252|248|240|224|192|128|0)([.]0){0,3}$')"
                                  maxItems: 64
                                  type: array
                                vlan:
                                  description: Tag probes with this VLAN, and listen only to it.
                                  format: int32
                                  maximum: 4094
                                  minimum: 1
                                  type: integer
                              required:
                              - name
                              type: object
                            maxItems: 16
                            type: array
                          mode:
                            description: Whether probes are sent.
                            enum:
                            - Active
                            - Passive
                            type: string
                          offlineAfter:
                            description: "How long a device must leave probes unanswered, at least three of them, to be Offline. Default: 2m."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          rate:
                            description: "Frames a second on each switch port, over all that the agent sends there. Default: 10."
                            format: int32
                            maximum: 1000000
                            minimum: 1
                            type: integer
                          refreshInterval:
                            description: "How long a known device may be silent before it is asked for by unicast. Default: 30s."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          sweepInterval:
                            description: "How often every target is asked for by broadcast. Default: 5m."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .sweepInterval
                          message: must be at least 100ms
                          rule: "!has(self.sweepInterval) || (self.sweepInterval.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.sweepInterval) >= duration('100ms') : self.sweepInterval.matches('[1-9]'))"
                        - fieldPath: .refreshInterval
                          message: must be at least 100ms
                          rule: "!has(self.refreshInterval) || (self.refreshInterval.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.refreshInterval) >= duration('100ms') : self.refreshInterval.matches('[1-9]'))"
                        - fieldPath: .offlineAfter
                          message: must be at least 100ms
                          rule: "!has(self.offlineAfter) || (self.offlineAfter.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.offlineAfter) >= duration('100ms') : self.offlineAfter.matches('[1-9]'))"
                        - fieldPath: .forgetAfter
                          message: must be at least 100ms
                          rule: "!has(self.forgetAfter) || (self.forgetAfter.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') ? duration(self.forgetAfter) >= duration('100ms') : self.forgetAfter.matches('[1-9]'))"
                    required:
                    - hash
                    type: object
                required:
                - phase
                - stable
                type: object
              summary:
                description: >-
                  Counts over the merged inventory, in which a device that several nodes see
                  counts once.
                properties:
                  conflicts:
                    default: 0
                    description: Addresses that several machines claim.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  guests:
                    description: Machines that answer, are not declared, and match one of spec.guests.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  missing:
                    default: 0
                    description: Declared Devices that are Offline, and not Optional.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  nodes:
                    default: 0
                    description: The Site's own nodes among the machines that answer.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  offline:
                    default: 0
                    description: Addresses whose holders have stopped answering.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  online:
                    default: 0
                    description: Addresses that one machine answers for.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  strays:
                    description: Machines that are heard only from outside the targets, or ask for DHCP in vain.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  unknown:
                    default: 0
                    description: Machines that answer and are no node, pod, declared Device or guest.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                type: object
              unlistedWorkloadFaults:
                description: How many Silent and WrongMac verdicts did not fit in workloads.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              workloads:
                description: >-
                  StatefulSet pods with an address on the LAN, and what ARP says of each. Beyond
                  256, Silent and WrongMac come first.
                items:
                  description: A StatefulSet's pod that has an address on the LAN.
                  properties:
                    ip:
                      description: Its address on the LAN.
                      format: ipv4
                      type: string
                    mac:
                      description: The MAC that should answer for that address.
                      pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                      type: string
                    message:
                      description: The evidence for a verdict other than Confirmed.
                      type: string
                    namespace:
                      description: The pod's namespace.
                      type: string
                    node:
                      description: The node that it runs on.
                      type: string
                    pod:
                      description: The pod's name.
                      type: string
                    statefulSet:
                      description: The StatefulSet that it belongs to.
                      type: string
                    verdict:
                      description: Confirmed, Silent, WrongMac, or Unobserved where no node is placed to tell.
                      enum:
                      - Confirmed
                      - Silent
                      - WrongMac
                      - Unobserved
                      type: string
                  required:
                  - ip
                  - namespace
                  - node
                  - pod
                  - statefulSet
                  - verdict
                  type: object
                type: array
            type: object
        required:
        - spec
        title: Site
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 50 lower-case letters, digits and hyphens
          rule: >-
            size(self.metadata.name) <= 50 &&
            self.metadata.name.matches('^[a-z0-9][-a-z0-9]*$')
    served: true
    storage: true
    subresources:
      status: {}
