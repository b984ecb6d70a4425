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
    - jsonPath: .status.summary.unobserved
      name: Unobserved
      priority: 1
      type: integer
    - jsonPath: .status.faults[0].kind
      name: Fault
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A group of nodes that share a LAN. Different Sites may use the same IP
          addresses.
        properties:
          spec:
            description: "The Site's settings: which nodes share the LAN, and how they watch it."
            properties:
              baseline:
                description: >-
                  An optional Job that runs once, and creates a Device for every machine that is
                  online.
                properties:
                  enabled:
                    default: false
                    description: >-
                      If true, the controller runs the Job. Once the Job has succeeded, it never runs
                      again.
                    type: boolean
                type: object
              client:
                description: >-
                  An optional idle pod on one of the Site's nodes. Use kubectl exec to run scans
                  from it.
                properties:
                  enabled:
                    default: false
                    description: If true, the controller runs the client pod.
                    type: boolean
                  image:
                    description: "The client's image, which must be one that the chart allows. Default: the arpscope image."
                    maxLength: 512
                    minLength: 1
                    pattern: ^\S+$
                    type: string
                  secrets:
                    description: Secrets to mount read-only in the client pod. The chart must allow each of them.
                    items:
                      description: A Secret to mount in the client pod.
                      properties:
                        mountPath:
                          description: The absolute path at which the Secret is mounted.
                          maxLength: 256
                          pattern: ^/[^:]+$
                          type: string
                        name:
                          description: The name of a Secret in the controller's namespace.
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
              closedOn:
                description: Dates on which the Site does not open, such as 2027-12-25.
                items:
                  format: date
                  type: string
                maxItems: 400
                type: array
              deletionPolicy:
                default: Retain
                description: >-
                  Whether deleting the Site also deletes its Devices. Only DeleteDevices deletes
                  them. Retain keeps them, and so does Delete, which earlier releases stored by
                  default.
                enum:
                - Delete
                - Retain
                - DeleteDevices
                type: string
              dhcpServers:
                description: >-
                  The addresses or MAC addresses of machines that may serve DHCP, besides the
                  gateway and the declared Devices.
                items:
                  maxLength: 39
                  type: string
                  x-kubernetes-validations:
                  - message: must be an IPv4 address, a link-local IPv6 address or a MAC address
                    rule: >-
                      self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])$') || self.matches('^(?i)([0-9a-f]{2}[:.-]?){5}[0-9a-f]{2}$') || self.matches('^(?i)fe80(:[0-9a-f]{0,4}){2,7}$')
                maxItems: 32
                type: array
              displayName:
                description: A name for the Site, for people to read.
                maxLength: 200
                type: string
              guests:
                description: >-
                  Rules that identify guests. A machine that matches any rule counts as a guest
                  instead of as unknown.
                items:
                  description: >-
                    A rule that identifies guests. A machine matches the rule if it matches every
                    field that is set.
                  minProperties: 1
                  properties:
                    addresses:
                      description: Matches machines whose IP address is in one of these addresses or ranges.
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
                        - message: "is a mask: write it with its network, as in 198.18.0.8/29"
                          rule: "!self.matches('^((255[.]){1,3}(254|252|248|240|224|192|128|0)([.]0)*|(0[.]){1,3}(1|3|7|15|31|63|127|255)([.]255)*)$')"
                      maxItems: 16
                      minItems: 1
                      type: array
                    localMac:
                      description: >-
                        If true, matches machines whose MAC address is locally administered, such as a
                        phone's random MAC. If false, matches the other machines.
                      type: boolean
                    type:
                      description: Matches machines of this type, such as Phone. Case is ignored.
                      maxLength: 64
                      minLength: 1
                      type: string
                  type: object
                maxItems: 16
                type: array
              hours:
                description: >-
                  When the Site is open, such as "Mon-Sat 07:00-22:00". An entry may run past
                  midnight. A DuringHours Device is missing only while the Site is open. If unset, the
                  Site is always open.
                items:
                  maxLength: 48
                  type: string
                  x-kubernetes-validations:
                  - message: must be days and times, such as Mon-Sat 07:00-22:00 or Fri,Sat 20:00-02:00
                    rule: >-
                      self.matches('^(?i)(mon|tue|wed|thu|fri|sat|sun)(-(mon|tue|wed|thu|fri|sat|sun))?(, ?(mon|tue|wed|thu|fri|sat|sun)(-(mon|tue|wed|thu|fri|sat|sun))?)* ([01]?[0-9]|2[0-3]):[0-5][0-9]-(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$')
                  - message: "opens and closes at the same time: write 00:00-24:00 for the whole day"
                    rule: "!self.matches(' [0-9]{1,2}:[0-9]{2}-[0-9]{1,2}:[0-9]{2}$') || [self.find('[0-9:]+-[0-9:]+$').replace(':', '').split('-')].all(n, int(n[0]) != int(n[1]))"
                maxItems: 21
                type: array
              lanRate:
                description: The most frames per second that all the Site's nodes may send together.
                format: int32
                maximum: 1000000
                minimum: 1
                type: integer
              nodeSelector:
                description: >-
                  Selects the Site's nodes by label. An empty selector matches every node. If the
                  selector is left out, no node matches.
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
              openingGrace:
                description: "How long after opening a DuringHours Device may stay off. Default: 15m."
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
              priority:
                default: 0
                description: >-
                  If several Sites select a node, the node belongs to the Site with the highest
                  priority.
                format: int32
                type: integer
              rollout:
                description: How a change to scan or lanRate is rolled out to the nodes.
                properties:
                  canary:
                    description: "How many nodes (the canaries) get a change first: a count, or a percentage such as \"25%\". Default: 1."
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count from 1 up, or a percentage from 1% to 100%
                      rule: "type(self) == int ? self >= 1 : self.matches('^(100|[1-9][0-9]?)%$')"
                  paused:
                    default: false
                    description: >-
                      If true, the rollout stops where it is. To retry a halted rollout, pause it and
                      then resume it.
                    type: boolean
                  soak:
                    description: "How long the canaries must stay Ready before the other nodes get the change. Default: 2m."
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                type: object
              routers:
                description: >-
                  The addresses or MAC addresses of machines that may be IPv6 routers, besides
                  the gateway and the declared Devices. A MAC address in this list may also take the
                  gateway's address over.
                items:
                  maxLength: 39
                  type: string
                  x-kubernetes-validations:
                  - message: must be an IPv4 address, a link-local IPv6 address or a MAC address
                    rule: >-
                      self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])$') || self.matches('^(?i)([0-9a-f]{2}[:.-]?){5}[0-9a-f]{2}$') || self.matches('^(?i)fe80(:[0-9a-f]{0,4}){2,7}$')
                maxItems: 32
                type: array
              scan:
                description: >-
                  Scan settings for the Site's nodes. They take precedence over the chart's
                  settings.
                properties:
                  dhcpProbe:
                    description: "How often the agent sends a DHCP DISCOVER, to hear which servers answer. It never takes a lease. At least 10s, or 0s for never. Default: never."
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                  exclude:
                    description: >-
                      Addresses that are never probed. Unlike other settings, the exclusions of all
                      layers apply together.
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
                      - message: "is a mask: write it with its network, as in 198.18.0.8/29"
                        rule: "!self.matches('^((255[.]){1,3}(254|252|248|240|224|192|128|0)([.]0)*|(0[.]){1,3}(1|3|7|15|31|63|127|255)([.]255)*)$')"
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
                    description: "How the agent identifies machines. Off reads only ARP. Listen also reads what machines announce, DHCP and router advertisements included. Ask also queries each machine, at most once a day. Default: Listen."
                    enum:
                    - "Off"
                    - Listen
                    - Ask
                    type: string
                  interfaces:
                    description: "The interfaces to watch. Default: eth0, or else the interface of the default route."
                    items:
                      description: One interface to watch, or one VLAN on an interface.
                      properties:
                        name:
                          description: >-
                            An interface name, or a glob with * and ?. A glob never matches CNI, container
                            or enslaved interfaces.
                          maxLength: 32
                          minLength: 1
                          pattern: ^[^\s/:]+$
                          type: string
                        sourceIP:
                          description: "The source IP address of probes. Default: the interface's own address in each target's subnet."
                          maxLength: 15
                          type: string
                          x-kubernetes-validations:
                          - message: must be an IPv4 address
                            rule: >-
                              self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])$')
                        targets:
                          description: "The addresses to watch. Default: the interface's subnets. With the default, the agent only listens on public subnets."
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
                            - message: "is a mask: write it with its network, as in 198.18.0.8/29"
                              rule: "!self.matches('^((255[.]){1,3}(254|252|248|240|224|192|128|0)([.]0)*|(0[.]){1,3}(1|3|7|15|31|63|127|255)([.]255)*)$')"
                          maxItems: 64
                          type: array
                        vlan:
                          description: >-
                            A VLAN ID. The agent tags its probes with this VLAN, and listens only to this
                            VLAN.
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
                    description: "Active sends probes and listens. Passive only listens. Default: Active."
                    enum:
                    - Active
                    - Passive
                    type: string
                  offlineAfter:
                    description: "How long a device must leave probes unanswered to become Offline. It must also miss at least three probes. Default: 2m."
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                  rate:
                    description: "The most frames per second that the agent sends on each switch port, counting all kinds of frame. Default: 10."
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  refreshInterval:
                    description: "How long a known device may be silent before the agent probes it by unicast. Default: 30s."
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                  sweepInterval:
                    description: "How often the agent probes every target by broadcast. Default: 5m."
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
                - fieldPath: .dhcpProbe
                  message: must be at least 10s, or 0s for never
                  rule: "!has(self.dhcpProbe) || !self.dhcpProbe.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') || duration(self.dhcpProbe) == duration('0s') || duration(self.dhcpProbe) >= duration('10s')"
              timeZone:
                description: >-
                  The Site's time zone, such as Europe/London. The Site's hours and the times in
                  messages are in it.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a name such as Europe/London, America/New_York or UTC
                  rule: >-
                    self.matches('^(UTC|[A-Za-z]+/[-+/_A-Za-z0-9]+)$') &&
                    timestamp('2020-01-01T00:00:00Z').getHours(self) >= 0
              watchers:
                description: >-
                  How many of the Site's nodes watch each address. If unset, every node watches
                  every address.
                format: int32
                maximum: 1000
                minimum: 1
                type: integer
            type: object
            x-kubernetes-validations:
            - fieldPath: .timeZone
              message: "is needed for hours and closedOn: write a name such as Europe/London"
              rule: >-
                has(self.timeZone) || ((!has(self.hours) || size(self.hours) == 0) &&
                (!has(self.closedOn) || size(self.closedOn) == 0))
          status:
            description: >-
              The Site's state, which the controller works out from the Site's nodes and
              their reports.
            properties:
              client:
                description: The state of the client's Deployment.
                properties:
                  message:
                    description: The workload's result, or the cause of a delay or a failure.
                    type: string
                  name:
                    description: The name of the Deployment or Job, which is in the controller's namespace.
                    type: string
                  state:
                    description: "The workload's state: Pending, Running, Succeeded or Failed."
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
                description: "The Site's conditions: Ready, Observed, SiteUnreachable, AddressConflict, LanFault, RolloutHalted and MembershipTie. RateWithheld, StoppedWatching and SettingsSuspect are listed only while they are True."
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
                      description: The IP address that is in conflict.
                      format: ipv4
                      type: string
                    macs:
                      description: The MAC addresses that claim the IP address.
                      items:
                        pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                        type: string
                      type: array
                    seenBy:
                      description: The nodes and Arpscan scanners that hear any of these MAC addresses.
                      items:
                        type: string
                      type: array
                  required:
                  - ip
                  - macs
                  - seenBy
                  type: object
                type: array
              erasures:
                description: How far each request to forget a machine has got.
                items:
                  description: A request to forget a machine, while its marker is on the Site.
                  properties:
                    doneAt:
                      description: When the last one acted. The marker is deleted shortly afterwards.
                      format: date-time
                      type: string
                    id:
                      description: The marker's id.
                      type: string
                    refused:
                      description: True if nothing is erased, because the MAC address is or was a Device's.
                      type: boolean
                    waitingFor:
                      description: "The first 50 of those who have yet to act: nodes, scanners, Switches, the console and the hub."
                      items:
                        type: string
                      type: array
                  required:
                  - id
                  type: object
                type: array
              faults:
                description: The faults of the LAN itself, the worst first. Lists up to 5 of each kind.
                items:
                  description: A fault of the LAN itself.
                  properties:
                    ip:
                      description: The address of the server, the router or the gateway.
                      maxLength: 45
                      type: string
                    kind:
                      description: Loop, GatewayChanged, DhcpSilent, RogueDhcpServer or RogueRouter.
                      enum:
                      - Loop
                      - GatewayChanged
                      - DhcpSilent
                      - RogueDhcpServer
                      - RogueRouter
                      - Other
                      type: string
                    mac:
                      description: The MAC address of the machine at fault. Set only if a frame has proved it.
                      pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                      type: string
                    message:
                      default: ""
                      description: What was seen, and what to do.
                      maxLength: 1024
                      type: string
                    since:
                      description: When the fault was first seen.
                      format: date-time
                      type: string
                  required:
                  - kind
                  - since
                  type: object
                maxItems: 32
                type: array
              modules:
                description: >-
                  The steps (modules) in which the controller sets up the Site, in order, with
                  what each one is waiting for.
                items:
                  description: The state of one module, which is a step in setting up a Site or an Arpscan.
                  properties:
                    message:
                      description: The reason that the module is waiting, or has failed.
                      type: string
                    name:
                      description: The module's name.
                      type: string
                    state:
                      description: "The module's state: Ready, Waiting, Failed or Disabled."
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
                description: >-
                  The namespaces in which the controller looks for the Site's Devices and
                  StatefulSets.
                items:
                  type: string
                type: array
              nodeAddresses:
                additionalProperties:
                  type: string
                description: >-
                  Node names by IP address, for nodes that have never reported their MAC
                  addresses, so that they are still recognised as nodes. Lists the first 256 addresses.
                type: object
              nodes:
                description: Counts of the Site's nodes.
                properties:
                  reporting:
                    description: The number of nodes whose report is current.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  total:
                    description: The number of nodes that belong to the Site.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  updated:
                    description: The number of nodes whose agent has acknowledged the Site's latest settings.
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
                description: The metadata.generation of the Site that this status describes.
                format: int64
                type: integer
              postInstall:
                description: The state of the baseline Job.
                properties:
                  message:
                    description: The workload's result, or the cause of a delay or a failure.
                    type: string
                  name:
                    description: The name of the Deployment or Job, which is in the controller's namespace.
                    type: string
                  state:
                    description: "The workload's state: Pending, Running, Succeeded or Failed."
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
                  description: One node's share of the Site's lanRate.
                  properties:
                    granted:
                      default: 0
                      description: >-
                        The highest spec.rateShare that the node's CustomNodeConfig may be given, in
                        frames per second.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    held:
                      description: >-
                        An earlier, larger share that the node may still be using, because it is not
                        known to have given it up.
                      properties:
                        rate:
                          description: The share, in frames per second.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        since:
                          description: When the node's share was lowered, or the node left the Site.
                          format: date-time
                          type: string
                      required:
                      - rate
                      - since
                      type: object
                    offLan:
                      description: >-
                        True if other nodes can tell that this node has left the LAN. Its held share is
                        then no longer reserved.
                      type: boolean
                  type: object
                description: >-
                  The share of lanRate that each node has, by node. Also records the old share
                  that a node may still be using because it cannot be told of a change. Set only if
                  the Site has a lanRate.
                type: object
              rollout:
                description: The progress of the latest change of settings.
                properties:
                  canaries:
                    description: >-
                      The nodes that have the candidate settings. A canary is never replaced by
                      another node.
                    items:
                      type: string
                    type: array
                  candidate:
                    description: The new settings that the canaries are trying.
                    properties:
                      hash:
                        description: A hash of this revision's scan settings.
                        type: string
                      lanRate:
                        description: The Site's spec.lanRate in this revision.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      scan:
                        description: The Site's spec.scan in this revision, together with the chart's agent.scan.
                        properties:
                          dhcpProbe:
                            description: "How often the agent sends a DHCP DISCOVER, to hear which servers answer. It never takes a lease. At least 10s, or 0s for never. Default: never."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          exclude:
                            description: >-
                              Addresses that are never probed. Unlike other settings, the exclusions of all
                              layers apply together.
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
                              - message: "is a mask: write it with its network, as in 198.18.0.8/29"
                                rule: "!self.matches('^((255[.]){1,3}(254|252|248|240|224|192|128|0)([.]0)*|(0[.]){1,3}(1|3|7|15|31|63|127|255)([.]255)*)$')"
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
                            description: "How the agent identifies machines. Off reads only ARP. Listen also reads what machines announce, DHCP and router advertisements included. Ask also queries each machine, at most once a day. Default: Listen."
                            enum:
                            - "Off"
                            - Listen
                            - Ask
                            type: string
                          interfaces:
                            description: "The interfaces to watch. Default: eth0, or else the interface of the default route."
                            items:
                              description: One interface to watch, or one VLAN on an interface.
                              properties:
                                name:
                                  description: >-
                                    An interface name, or a glob with * and ?. A glob never matches CNI, container
                                    or enslaved interfaces.
                                  maxLength: 32
                                  minLength: 1
                                  pattern: ^[^\s/:]+$
                                  type: string
                                sourceIP:
                                  description: "The source IP address of probes. Default: the interface's own address in each target's subnet."
                                  maxLength: 15
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be an IPv4 address
                                    rule: >-
                                      self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])$')
                                targets:
                                  description: "The addresses to watch. Default: the interface's subnets. With the default, the agent only listens on public subnets."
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
                                    - message: "is a mask: write it with its network, as in 198.18.0.8/29"
                                      rule: "!self.matches('^((255[.]){1,3}(254|252|248|240|224|192|128|0)([.]0)*|(0[.]){1,3}(1|3|7|15|31|63|127|255)([.]255)*)$')"
                                  maxItems: 64
                                  type: array
                                vlan:
                                  description: >-
                                    A VLAN ID. The agent tags its probes with this VLAN, and listens only to this
                                    VLAN.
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
                            description: "Active sends probes and listens. Passive only listens. Default: Active."
                            enum:
                            - Active
                            - Passive
                            type: string
                          offlineAfter:
                            description: "How long a device must leave probes unanswered to become Offline. It must also miss at least three probes. Default: 2m."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          rate:
                            description: "The most frames per second that the agent sends on each switch port, counting all kinds of frame. Default: 10."
                            format: int32
                            maximum: 1000000
                            minimum: 1
                            type: integer
                          refreshInterval:
                            description: "How long a known device may be silent before the agent probes it by unicast. Default: 30s."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          sweepInterval:
                            description: "How often the agent probes every target by broadcast. Default: 5m."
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
                        - fieldPath: .dhcpProbe
                          message: must be at least 10s, or 0s for never
                          rule: "!has(self.dhcpProbe) || !self.dhcpProbe.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') || duration(self.dhcpProbe) == duration('0s') || duration(self.dhcpProbe) >= duration('10s')"
                    required:
                    - hash
                    type: object
                  message:
                    description: The reason that the rollout is waiting, or has halted.
                    type: string
                  phase:
                    description: "The rollout's phase: Complete, Progressing, Soaking, Paused or Halted."
                    enum:
                    - Complete
                    - Progressing
                    - Soaking
                    - Paused
                    - Halted
                    type: string
                  soakingSince:
                    description: >-
                      When the soak began, which is when the last canary finished a sweep with the
                      candidate settings.
                    format: date-time
                    type: string
                  stable:
                    description: The last good settings. Every node except the canaries has these.
                    properties:
                      hash:
                        description: A hash of this revision's scan settings.
                        type: string
                      lanRate:
                        description: The Site's spec.lanRate in this revision.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      scan:
                        description: The Site's spec.scan in this revision, together with the chart's agent.scan.
                        properties:
                          dhcpProbe:
                            description: "How often the agent sends a DHCP DISCOVER, to hear which servers answer. It never takes a lease. At least 10s, or 0s for never. Default: never."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          exclude:
                            description: >-
                              Addresses that are never probed. Unlike other settings, the exclusions of all
                              layers apply together.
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
                              - message: "is a mask: write it with its network, as in 198.18.0.8/29"
                                rule: "!self.matches('^((255[.]){1,3}(254|252|248|240|224|192|128|0)([.]0)*|(0[.]){1,3}(1|3|7|15|31|63|127|255)([.]255)*)$')"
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
                            description: "How the agent identifies machines. Off reads only ARP. Listen also reads what machines announce, DHCP and router advertisements included. Ask also queries each machine, at most once a day. Default: Listen."
                            enum:
                            - "Off"
                            - Listen
                            - Ask
                            type: string
                          interfaces:
                            description: "The interfaces to watch. Default: eth0, or else the interface of the default route."
                            items:
                              description: One interface to watch, or one VLAN on an interface.
                              properties:
                                name:
                                  description: >-
                                    An interface name, or a glob with * and ?. A glob never matches CNI, container
                                    or enslaved interfaces.
                                  maxLength: 32
                                  minLength: 1
                                  pattern: ^[^\s/:]+$
                                  type: string
                                sourceIP:
                                  description: "The source IP address of probes. Default: the interface's own address in each target's subnet."
                                  maxLength: 15
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be an IPv4 address
                                    rule: >-
                                      self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])$')
                                targets:
                                  description: "The addresses to watch. Default: the interface's subnets. With the default, the agent only listens on public subnets."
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
                                    - message: "is a mask: write it with its network, as in 198.18.0.8/29"
                                      rule: "!self.matches('^((255[.]){1,3}(254|252|248|240|224|192|128|0)([.]0)*|(0[.]){1,3}(1|3|7|15|31|63|127|255)([.]255)*)$')"
                                  maxItems: 64
                                  type: array
                                vlan:
                                  description: >-
                                    A VLAN ID. The agent tags its probes with this VLAN, and listens only to this
                                    VLAN.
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
                            description: "Active sends probes and listens. Passive only listens. Default: Active."
                            enum:
                            - Active
                            - Passive
                            type: string
                          offlineAfter:
                            description: "How long a device must leave probes unanswered to become Offline. It must also miss at least three probes. Default: 2m."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          rate:
                            description: "The most frames per second that the agent sends on each switch port, counting all kinds of frame. Default: 10."
                            format: int32
                            maximum: 1000000
                            minimum: 1
                            type: integer
                          refreshInterval:
                            description: "How long a known device may be silent before the agent probes it by unicast. Default: 30s."
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
                          sweepInterval:
                            description: "How often the agent probes every target by broadcast. Default: 5m."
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
                        - fieldPath: .dhcpProbe
                          message: must be at least 10s, or 0s for never
                          rule: "!has(self.dhcpProbe) || !self.dhcpProbe.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') || duration(self.dhcpProbe) == duration('0s') || duration(self.dhcpProbe) >= duration('10s')"
                    required:
                    - hash
                    type: object
                required:
                - phase
                - stable
                type: object
              summary:
                description: >-
                  Counts from the Site's merged inventory. A device that several nodes see counts
                  once.
                properties:
                  conflicts:
                    default: 0
                    description: The number of addresses that several machines claim.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  guests:
                    description: >-
                      The number of answering machines that are not declared and match a rule in
                      spec.guests.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  missing:
                    default: 0
                    description: The number of declared Devices that are Offline and are not Optional.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  nodes:
                    default: 0
                    description: The number of answering machines that are the Site's own nodes.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  offline:
                    default: 0
                    description: The number of machines and declared Devices that were probed and do not answer.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  online:
                    default: 0
                    description: >-
                      The number of declared Devices and other machines that are heard and are not in
                      an address conflict. A machine with several addresses counts once, and two
                      Devices with one MAC count twice.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  strays:
                    description: >-
                      The number of machines that are heard only from addresses outside the targets,
                      or that send DHCP requests without success.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  unknown:
                    default: 0
                    description: >-
                      The number of answering machines that are not a node, a pod, a declared Device
                      or a guest.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  unobserved:
                    description: >-
                      The number of declared Devices that are not Optional, and of which no agent can
                      tell whether they answer.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                type: object
              switchNamespace:
                description: >-
                  The namespace of the Site's Switches, if it has any. Switches in other
                  namespaces are ignored.
                type: string
              unlistedWorkloadFaults:
                description: >-
                  The number of Silent and WrongMac verdicts that did not fit in the workloads
                  list.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              workloads:
                description: >-
                  StatefulSet pods that have an address on the LAN, and whether each answers ARP
                  as it should. Lists up to 256 pods. If there are more, Silent and WrongMac pods
                  are listed first.
                items:
                  description: A StatefulSet's pod that has an address on the LAN.
                  properties:
                    ip:
                      description: The pod's IP address on the LAN.
                      format: ipv4
                      type: string
                    mac:
                      description: The MAC address that should answer for the pod's IP address.
                      pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                      type: string
                    message:
                      description: The evidence for the verdict, unless the verdict is Confirmed.
                      type: string
                    namespace:
                      description: The pod's namespace.
                      type: string
                    node:
                      description: The node that the pod runs on.
                      type: string
                    pod:
                      description: The pod's name.
                      type: string
                    statefulSet:
                      description: The StatefulSet that the pod belongs to.
                      type: string
                    verdict:
                      description: >-
                        Confirmed if the pod's MAC address answers, Silent if nothing answers, WrongMac
                        if another machine answers, or Unobserved if no node is in a position to tell.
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
