---
# Generated from lib/api/src/resource by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: customnodeconfigs.edge.arpscope.dev
spec:
  group: edge.arpscope.dev
  names:
    categories:
    - arpscope
    kind: CustomNodeConfig
    plural: customnodeconfigs
    shortNames:
    - cnc
    - lan
    singular: customnodeconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.site
      name: Site
      type: string
    - jsonPath: .status.liveness.state
      name: Liveness
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.summary.online
      name: Online
      type: integer
    - jsonPath: .status.summary.offline
      name: Offline
      type: integer
    - jsonPath: .status.summary.conflicts
      name: Conflicts
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.liveness.onLan
      name: On-LAN
      priority: 1
      type: string
    - jsonPath: .status.appliedHash
      name: Settings
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One node's scan settings, and what its agent sees on the LAN. A
          CustomNodeConfig has the same name as its Node, which owns it.
        properties:
          spec:
            description: >-
              The node's settings. The controller writes every field except override, which
              is for users.
            properties:
              declaredMacs:
                description: >-
                  The MAC addresses of the Site's Devices, which the agent probes first when many
                  machines fall silent, and whose changes it keeps longest.
                items:
                  type: string
                maxItems: 4096
                type: array
              erasures:
                description: The machines that the agent must forget.
                items:
                  description: A request to erase what was known of one machine up to a time.
                  properties:
                    at:
                      description: When the request was made. What is heard of the machine later is new.
                      format: date-time
                      type: string
                    hash:
                      description: The SHA-256 of the salt and the machine's MAC address.
                      maxLength: 64
                      type: string
                    id:
                      description: A random name, which is also the salt of the hash.
                      maxLength: 32
                      type: string
                  required:
                  - at
                  - hash
                  - id
                  type: object
                maxItems: 32
                type: array
              hash:
                description: >-
                  A hash of spec.scan. The agent copies it to status.appliedHash to acknowledge
                  those settings.
                maxLength: 64
                type: string
              hints:
                additionalProperties:
                  type: string
                description: >-
                  Addresses from the ARP tables of the Site's Switches that this node doesn't
                  list, each with its MAC address. The agent probes each of them once, ahead of its
                  sweep.
                maxProperties: 4096
                type: object
                x-kubernetes-map-type: atomic
              leftToPeers:
                additionalProperties:
                  items:
                    type: string
                  type: array
                description: >-
                  The addresses that this node need not watch because other nodes do, by
                  interface. Used when the Site sets spec.watchers.
                maxProperties: 64
                type: object
                x-kubernetes-map-type: atomic
              override:
                description: >-
                  Scan settings for this node only, which take precedence over the Site's. Only
                  users change this field. If the Node is deleted, the override is kept for a day.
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
              rateShare:
                description: >-
                  This node's share of the Site's lanRate, in frames per second. With a share of
                  0, the node only listens.
                format: int32
                maximum: 1000000
                minimum: 0
                type: integer
              scan:
                description: >-
                  The Site's scan settings for this node, together with the chart's agent.scan.
                  During a rollout, these can be earlier ones.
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
              site:
                description: The name of the Site that the node belongs to.
                type: string
            type: object
          status:
            description: >-
              The node's state and inventory. The controller writes liveness, and the node's
              agent writes the other fields.
            properties:
              agent:
                description: The agent that wrote this report.
                properties:
                  backlog:
                    description: True if the agent keeps a backlog of changes, and serves it on request.
                    type: boolean
                  lease:
                    description: >-
                      True if the agent renews a Lease, as it does outside a pod. The Lease then
                      shows whether this report is current.
                    type: boolean
                  pod:
                    description: >-
                      True if the agent runs in a pod. The pod's readiness then shows whether this
                      report is current.
                    type: boolean
                  version:
                    description: The agent's version.
                    type: string
                type: object
              appliedHash:
                description: The spec.hash of the Site's settings that the agent is running with.
                maxLength: 64
                type: string
              atAGlance:
                description: >-
                  This report in a few lines of words, for people. Its wording may change, so
                  programs should read the other fields.
                properties:
                  about:
                    description: A reminder that a report stays in place when its agent stops.
                    type: string
                  addresses:
                    description: How many addresses are online, offline and in conflict.
                    type: string
                  conflicts:
                    description: The latest addresses that several machines claim, with those machines.
                    items:
                      type: string
                    maxItems: 6
                    type: array
                  offline:
                    description: The machines that stopped answering most recently.
                    items:
                      type: string
                    maxItems: 6
                    type: array
                  problems:
                    description: The conditions that need attention, with what to do about them.
                    items:
                      type: string
                    maxItems: 6
                    type: array
                  watching:
                    description: "A line for each interface: its link, targets, rate and switch port."
                    items:
                      type: string
                    maxItems: 6
                    type: array
                type: object
              backlog:
                description: >-
                  Changes that no longer fit in the journal. Set only while the annotation
                  arpscope.dev/backlog asks for them.
                properties:
                  data:
                    description: >-
                      The changes, in the form of the journal, as JSON that is compressed with
                      DEFLATE and written in Base64.
                    maxLength: 32000
                    type: string
                  declaredFrom:
                    description: From this number on, no change of a declared Device is lost.
                    maxLength: 20
                    type: string
                  from:
                    description: The number that was asked for.
                    maxLength: 20
                    type: string
                  through:
                    description: >-
                      The last number that this part covers. A change up to it that is not in the
                      data is lost.
                    maxLength: 20
                    type: string
                required:
                - data
                - declaredFrom
                - from
                - through
                type: object
              conditions:
                description: "The agent's conditions: Ready, AddressConflict, Truncated, Incomplete, ListenOnly, RolledBack, RateTooLow, SettingsSuspect, StoppedWatching, ClockWrong, LanFault and Behind."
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
                maxItems: 16
                type: array
              erased:
                description: The ids of the erasures that the agent has been given, and has carried out.
                items:
                  maxLength: 32
                  type: string
                maxItems: 32
                type: array
              faults:
                description: >-
                  The faults of the LAN itself that this agent has evidence of. The Site's status
                  leaves out those that are declared.
                items:
                  description: A fault as one agent sees it, with no regard to what is declared.
                  properties:
                    bothAnswer:
                      description: True if both MAC addresses answer for the gateway.
                      type: boolean
                    cameFirst:
                      description: >-
                        True if this DHCP server was there before the other. It is at fault only if the
                        other is declared.
                      type: boolean
                    clients:
                      description: >-
                        The first machines that took an address from the server, or that ask for one in
                        vain.
                      items:
                        pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                        type: string
                      maxItems: 8
                      type: array
                    hasCeased:
                      description: True if there is no sign of the fault any more. It ends if that lasts.
                      type: boolean
                    interface:
                      description: The interface or VLAN on which the fault was seen.
                      maxLength: 64
                      type: string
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
                    leases:
                      description: >-
                        A network that holds all the addresses which the DHCP server was heard to hand
                        out.
                      maxLength: 18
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
                    otherMac:
                      description: The other MAC address that answers for the gateway, or that did before.
                      pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                      type: string
                    otherServer:
                      description: Another DHCP server. Set if this one's only fault is that there are two.
                      format: ipv4
                      type: string
                    since:
                      description: When the fault was first seen.
                      format: date-time
                      type: string
                    vendor:
                      description: The organisation that the MAC address's prefix is registered to.
                      maxLength: 64
                      type: string
                  required:
                  - kind
                  - since
                  type: object
                maxItems: 32
                type: array
              interfaces:
                additionalProperties:
                  description: The agent's coverage and findings on one interface or VLAN.
                  properties:
                    coverage:
                      description: Which addresses the agent actually watches on this interface, and how well.
                      properties:
                        asksIdentity:
                          description: "True if the agent asks machines for their identity, as the setting identify: Ask requests."
                          type: boolean
                        exclusions:
                          description: >-
                            The targets that the agent listens for but never probes. The list holds up to
                            64 ranges, or 512 when targets is a share. If there are more, the last range
                            covers all the rest.
                          items:
                            type: string
                          maxItems: 512
                          type: array
                        firstSweepDone:
                          description: True once every target has been probed.
                          type: boolean
                        link:
                          description: "The state of the link: Up, Down or Silent. Silent means that the link is up, but no probe gets through."
                          enum:
                          - Up
                          - Silent
                          - Down
                          type: string
                        lossPercent:
                          description: >-
                            The packet loss that the last sweep measured, as a percentage. Updated only
                            when it changes by 20 percentage points.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        lossy:
                          description: True if the last sweep lost so many packets that it may have missed devices.
                          type: boolean
                        mode:
                          description: >-
                            Active if the agent sends probes on this interface. Passive if it sends none,
                            for whatever reason.
                          enum:
                          - Active
                          - Passive
                          type: string
                        offlineWithinSeconds:
                          description: >-
                            The longest time, in seconds, that a device stays Online after it was last
                            heard. This is offlineAfter plus refreshInterval, or longer if the rate slows the
                            probes down.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        pending:
                          description: >-
                            The targets that have not been probed yet, when other targets have been.
                            Silence from these addresses does not mean that they are unused.
                          items:
                            type: string
                          maxItems: 512
                          type: array
                        rate:
                          description: The rate limit in force on this interface's switch port, in frames per second.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        rateTooLow:
                          description: >-
                            True if some devices are Unknown because the rate is too low to probe them
                            within offlineWithinSeconds.
                          type: boolean
                        sharedFrom:
                          description: >-
                            All the addresses that this node would watch on its own. Set only when the
                            Site's spec.watchers has reduced targets to this node's share.
                          items:
                            type: string
                          maxItems: 64
                          type: array
                        sweepSeconds:
                          description: >-
                            How long a sweep actually takes, in seconds. Updated only when the time doubles
                            or halves, or when the rate or the targets change.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        targets:
                          description: The addresses that the agent watches.
                          items:
                            type: string
                          maxItems: 512
                          type: array
                      required:
                      - firstSweepDone
                      - link
                      - mode
                      type: object
                    devices:
                      additionalProperties:
                        description: One IP address, and the MAC addresses that have it or had it.
                        properties:
                          flags:
                            description: "Flags that describe the binding: any of self, conflict, proxy, virtual, local and multihomed."
                            items:
                              type: string
                            maxItems: 8
                            type: array
                          mac:
                            description: The MAC address that answers for this IP address, or last answered for it.
                            pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                            type: string
                          others:
                            additionalProperties:
                              description: The binding of one MAC address to an IP address.
                              properties:
                                flags:
                                  description: "Flags that describe the binding: any of self, conflict, proxy, virtual, local and multihomed."
                                  items:
                                    type: string
                                  maxItems: 8
                                  type: array
                                since:
                                  description: When the state last changed. This is not the time of the last reply.
                                  format: date-time
                                  type: string
                                state:
                                  description: "The binding's state: Online, Offline, Conflict or Unknown. Unknown means that the machine is silent and the agent cannot probe it."
                                  enum:
                                  - Conflict
                                  - Online
                                  - Offline
                                  - Unknown
                                  type: string
                                vendor:
                                  description: The organisation that the MAC address's prefix is registered to.
                                  maxLength: 100
                                  type: string
                              required:
                              - since
                              - state
                              type: object
                            description: "Other MAC addresses that are bound to this IP address: machines that also claim it, or had it earlier."
                            maxProperties: 16
                            type: object
                          since:
                            description: When the state last changed. This is not the time of the last reply.
                            format: date-time
                            type: string
                          state:
                            description: "The binding's state: Online, Offline, Conflict or Unknown. Unknown means that the machine is silent and the agent cannot probe it."
                            enum:
                            - Conflict
                            - Online
                            - Offline
                            - Unknown
                            type: string
                          vendor:
                            description: The organisation that the MAC address's prefix is registered to.
                            maxLength: 100
                            type: string
                        required:
                        - mac
                        - since
                        - state
                        type: object
                      description: The machine that has each IP address, or last had it, by address.
                      maxProperties: 4096
                      type: object
                      x-kubernetes-map-type: atomic
                    mac:
                      description: The interface's own MAC address.
                      pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                      type: string
                    machines:
                      additionalProperties:
                        description: The machine that has one MAC, whichever addresses it holds.
                        properties:
                          addresses:
                            description: Up to four of the machine's IPv4 addresses, and six of its IPv6 addresses.
                            items:
                              type: string
                            maxItems: 16
                            type: array
                          firmware:
                            description: The firmware version that the machine gives.
                            maxLength: 64
                            type: string
                          lastSeen:
                            description: >-
                              When the machine was last heard. Set only while it doesn't answer, so that a
                              quiet LAN causes no writes.
                            format: date-time
                            type: string
                          model:
                            description: The model that the machine gives.
                            maxLength: 64
                            type: string
                          name:
                            description: The best of the names that the machine gives, without .local.
                            maxLength: 64
                            type: string
                          names:
                            additionalProperties:
                              maxLength: 64
                              type: string
                            description: >-
                              The name of each address. Set only if they differ, as on a host whose
                              containers share its MAC.
                            maxProperties: 16
                            type: object
                          serial:
                            description: The serial number that the machine gives.
                            maxLength: 64
                            type: string
                          sources:
                            description: The protocols that the machine was heard by, separated by commas.
                            maxLength: 256
                            type: string
                          stray:
                            description: >-
                              The machine is heard only from an address outside the targets, or asks for DHCP
                              and gets no lease.
                            type: boolean
                          type:
                            description: >-
                              The kind of machine, such as Camera, Printer, Phone, Computer, Payment,
                              Industrial, Building, Network, Media or Storage.
                            maxLength: 64
                            type: string
                          unconfirmed:
                            description: >-
                              The machine went silent without ever answering a probe or being heard for long,
                              so it may have been forged.
                            type: boolean
                          vendor:
                            description: >-
                              The vendor that the MAC's prefix is registered to. Set only if no entry of
                              devices gives the vendor.
                            maxLength: 64
                            type: string
                        type: object
                      description: >-
                        Details of each machine, by MAC address. Lists only machines that have an
                        identity, are absent, or are strays.
                      maxProperties: 4096
                      type: object
                      x-kubernetes-map-type: atomic
                    subnets:
                      description: The interface's subnets.
                      items:
                        type: string
                      maxItems: 64
                      type: array
                    uplink:
                      description: The switch port that this interface is connected to, learnt from LLDP or CDP.
                      properties:
                        port:
                          description: The switch's name for the port.
                          maxLength: 64
                          type: string
                        switch:
                          description: The switch's name, or else its MAC.
                          maxLength: 64
                          type: string
                        vlan:
                          description: The port's untagged VLAN.
                          format: int32
                          maximum: 65535
                          minimum: 0
                          type: integer
                      type: object
                    vlan:
                      description: >-
                        The VLAN ID, or 0 for untagged frames. Set whether arpscope or the kernel adds
                        the tag.
                      format: int32
                      maximum: 4094
                      minimum: 0
                      type: integer
                  type: object
                description: >-
                  The agent's coverage and findings, by interface. A key is an interface name
                  such as eth0, or eth0.10 for VLAN 10 on eth0.
                maxProperties: 64
                type: object
              journal:
                additionalProperties:
                  type: string
                description: >-
                  The last 256 changes and a few older ones, by sequence number, for the console
                  to record. An entry holds a time, a reason and the details of the change.
                maxProperties: 272
                type: object
                x-kubernetes-map-type: atomic
              keepsNoNames:
                description: "True while the agent runs with identify: Off. Once that holds for every agent of a Site, the host names that were learnt there are erased from Devices and from the console's history."
                type: boolean
              liveness:
                description: >-
                  Whether the node's agent is reporting, and therefore whether the rest of this
                  status is current.
                properties:
                  leftOut:
                    description: >-
                      True if the chart's agent.nodeSelector does not select this node, so the node
                      is not expected to have an agent.
                    type: boolean
                  onLan:
                    description: "Whether other nodes still get ARP replies from this node: True, False or Unknown. Set only while the node is Unreachable."
                    enum:
                    - "True"
                    - "False"
                    - Unknown
                    type: string
                  since:
                    description: When the liveness state last changed.
                    format: date-time
                    type: string
                  state:
                    description: >-
                      Reporting if the agent's report is current, AgentDown if the Node is reachable
                      but has no report or no running agent, or Unreachable if the Node itself is
                      unreachable.
                    enum:
                    - Reporting
                    - AgentDown
                    - Unreachable
                    type: string
                required:
                - state
                type: object
              observedGeneration:
                description: The metadata.generation of the spec that the agent last read.
                format: int64
                type: integer
              recentChanges:
                description: >-
                  The last 20 changes, oldest first. They remain here after the matching Events
                  expire, which takes an hour.
                items:
                  type: string
                maxItems: 20
                type: array
              rescan:
                description: The last sweep that was requested with the arpscope.dev/rescan annotation.
                properties:
                  done:
                    description: True once the requested sweep has finished.
                    type: boolean
                  token:
                    description: The value of the annotation that requested the sweep.
                    type: string
                required:
                - done
                - token
                type: object
              rollback:
                description: >-
                  The settings in force and the settings that were rejected. Set while the
                  condition RolledBack is True, so that the node's next agent continues the rollback.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              site:
                description: >-
                  The Site at which the machines were found. If the node is moved to another, its
                  agent forgets them.
                maxLength: 253
                type: string
              summary:
                description: >-
                  The number of addresses in each state. The counts are exact even when the list
                  of devices is truncated.
                properties:
                  conflicts:
                    default: 0
                    description: The number of addresses that several machines claim.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  offline:
                    default: 0
                    description: The number of addresses whose machines have stopped answering.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  online:
                    default: 0
                    description: The number of addresses that exactly one machine answers for.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                type: object
              sweptGeneration:
                description: >-
                  The latest generation whose settings have run for a whole sweep, or for one
                  minute of a sweep.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: CustomNodeConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
