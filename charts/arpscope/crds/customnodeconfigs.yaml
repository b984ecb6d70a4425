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
        description: One node's view of its LAN. It is named after its Node, and owned by it.
        properties:
          spec:
            description: The node's settings. The controller writes every field but override.
            properties:
              declaredMacs:
                description: >-
                  The MACs of the Site's Devices, which are asked for before guests. It is set
                  once the node has reported RateTooLow.
                items:
                  type: string
                maxItems: 4096
                type: array
              hash:
                description: A digest of scan, which the agent acknowledges in status.appliedHash.
                maxLength: 64
                type: string
              leftToPeers:
                additionalProperties:
                  items:
                    type: string
                  type: array
                description: >-
                  By interface, the addresses that other nodes watch under the Site's watchers,
                  so that this one need not.
                maxProperties: 64
                type: object
                x-kubernetes-map-type: atomic
              override:
                description: >-
                  Settings for this node alone, above the Site's. Only users change this, and it
                  outlives its Node by a day.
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
              rateShare:
                description: This node's part of the Site's lanRate. With a share of 0 it only listens.
                format: int32
                maximum: 1000000
                minimum: 0
                type: integer
              scan:
                description: The Site's settings, as far as their rollout has come.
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
              site:
                description: The Site that the node belongs to.
                type: string
            type: object
          status:
            description: The controller writes liveness, and the node's agent all the rest.
            properties:
              agent:
                description: Who wrote this report.
                properties:
                  pod:
                    description: Whether it runs in a pod, whose readiness then says if this report is current.
                    type: boolean
                  version:
                    description: The agent's version.
                    type: string
                type: object
              appliedHash:
                description: The spec.hash of the Site's settings that are in force.
                maxLength: 64
                type: string
              conditions:
                description: >-
                  Ready, AddressConflict, Truncated, Incomplete, ListenOnly, RolledBack,
                  RateTooLow, SettingsSuspect, StoppedWatching and Behind.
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
              interfaces:
                additionalProperties:
                  description: What is watched and found on one segment.
                  properties:
                    coverage:
                      description: What is really watched.
                      properties:
                        asksIdentity:
                          description: "Whether machines are asked what they are, as identify: Ask has it."
                          type: boolean
                        exclusions:
                          description: >-
                            The targets that are only listened for. Beyond 64 ranges, or 512 in a share,
                            the last one covers all the rest.
                          items:
                            type: string
                          maxItems: 512
                          type: array
                        firstSweepDone:
                          description: Whether every target has been asked for.
                          type: boolean
                        link:
                          description: "Up, Down, or Silent: up, but no probe gets through."
                          enum:
                          - Up
                          - Silent
                          - Down
                          type: string
                        lossPercent:
                          description: >-
                            The loss that the last sweep measured. It is rewritten only when it changes by
                            twenty points.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        lossy:
                          description: Whether the last sweep lost too much to be sure of having found everything.
                          type: boolean
                        mode:
                          description: Passive if nothing is probed here, whatever the reason.
                          enum:
                          - Active
                          - Passive
                          type: string
                        offlineWithinSeconds:
                          description: "The longest that a device is listed Online after it was last heard: offlineAfter plus refreshInterval, as the rate stretches it."
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        pending:
                          description: >-
                            The targets that have yet to be asked for, where others have been. Silence
                            there says nothing.
                          items:
                            type: string
                          maxItems: 512
                          type: array
                        rate:
                          description: The frames a second in force on this interface's port.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        rateTooLow:
                          description: >-
                            Whether some devices are Unknown because the rate left no time to ask for them
                            within offlineWithinSeconds.
                          type: boolean
                        sharedFrom:
                          description: "Set where targets is this node's share under its Site's watchers: all that it would watch alone."
                          items:
                            type: string
                          maxItems: 64
                          type: array
                        sweepSeconds:
                          description: >-
                            How long a sweep really takes. It is rewritten when it doubles or halves, or
                            the rate or the targets change.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        targets:
                          description: The addresses that are watched.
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
                        description: One address, and the MACs that hold it or did.
                        properties:
                          flags:
                            description: Any of self, conflict, proxy, virtual, local and multihomed.
                            items:
                              type: string
                            maxItems: 8
                            type: array
                          mac:
                            description: The MAC that answers for the address, or last did.
                            pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                            type: string
                          others:
                            additionalProperties:
                              description: One MAC's binding to an address.
                              properties:
                                flags:
                                  description: Any of self, conflict, proxy, virtual, local and multihomed.
                                  items:
                                    type: string
                                  maxItems: 8
                                  type: array
                                since:
                                  description: The last change of state, not the last reply.
                                  format: date-time
                                  type: string
                                state:
                                  description: Online, Offline, Conflict, or Unknown where it is silent and can't be asked.
                                  enum:
                                  - Conflict
                                  - Online
                                  - Offline
                                  - Unknown
                                  type: string
                                vendor:
                                  description: Who the MAC's prefix is registered to.
                                  maxLength: 100
                                  type: string
                              required:
                              - since
                              - state
                              type: object
                            description: "Other MACs that are bound to this address: rivals, or earlier holders."
                            maxProperties: 16
                            type: object
                          since:
                            description: The last change of state, not the last reply.
                            format: date-time
                            type: string
                          state:
                            description: Online, Offline, Conflict, or Unknown where it is silent and can't be asked.
                            enum:
                            - Conflict
                            - Online
                            - Offline
                            - Unknown
                            type: string
                          vendor:
                            description: Who the MAC's prefix is registered to.
                            maxLength: 100
                            type: string
                        required:
                        - mac
                        - since
                        - state
                        type: object
                      description: Each address's current or last holder.
                      maxProperties: 4096
                      type: object
                      x-kubernetes-map-type: atomic
                    mac:
                      description: The interface's own MAC.
                      pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                      type: string
                    machines:
                      additionalProperties:
                        description: What is known of one MAC, whichever addresses it holds.
                        properties:
                          addresses:
                            description: Up to four of its IPv4 addresses, and six of its IPv6 ones.
                            items:
                              type: string
                            maxItems: 16
                            type: array
                          firmware:
                            description: The version of its firmware.
                            maxLength: 64
                            type: string
                          lastSeen:
                            description: >-
                              When it was last heard. It is set only while nothing answers from it, so that a
                              quiet LAN writes nothing.
                            format: date-time
                            type: string
                          model:
                            description: Its model.
                            maxLength: 64
                            type: string
                          name:
                            description: Its host name, without .local.
                            maxLength: 64
                            type: string
                          serial:
                            description: Its serial number.
                            maxLength: 64
                            type: string
                          sources:
                            description: The protocols that it was heard by, separated by commas.
                            maxLength: 256
                            type: string
                          stray:
                            description: It is heard only from an address outside the targets, or asks for DHCP in vain.
                            type: boolean
                          type:
                            description: >-
                              What kind of thing it is, such as Camera, Printer, Phone, Computer, Payment,
                              Industrial, Building, Network, Media or Storage.
                            maxLength: 64
                            type: string
                          unconfirmed:
                            description: >-
                              It went silent without ever having answered a probe or been heard for long, so
                              it may have been forged.
                            type: boolean
                          vendor:
                            description: >-
                              Who its MAC's prefix is registered to. It is given only where no entry of
                              devices has it.
                            maxLength: 64
                            type: string
                        type: object
                      description: >-
                        What is known of each MAC. It lists only those that have an identity, are
                        absent, or are strays.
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
                      description: The node's own switch port, by LLDP or CDP.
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
                      description: The VLAN, whether arpscope or the kernel adds the tag, or 0 for untagged frames.
                      format: int32
                      maximum: 4094
                      minimum: 0
                      type: integer
                  type: object
                description: "What is watched, by interface: eth0, or eth0.10 for its VLAN 10."
                maxProperties: 64
                type: object
              journal:
                additionalProperties:
                  type: string
                description: >-
                  The last 256 changes by number, and a few older ones, for the console to
                  record. Each is a time, a reason and its fields.
                maxProperties: 272
                type: object
                x-kubernetes-map-type: atomic
              liveness:
                description: Whether the rest of this status is current.
                properties:
                  leftOut:
                    description: >-
                      The chart's agent.nodeSelector leaves the node out, so having no agent is no
                      fault.
                    type: boolean
                  onLan:
                    description: Whether an unreachable node still answers ARP.
                    enum:
                    - "True"
                    - "False"
                    - Unknown
                    type: string
                  since:
                    description: When the state last changed.
                    format: date-time
                    type: string
                  state:
                    description: Reporting, AgentDown, or Unreachable where the Node itself is.
                    enum:
                    - Reporting
                    - AgentDown
                    - Unreachable
                    type: string
                required:
                - state
                type: object
              observedGeneration:
                description: The generation of the spec that the agent last read.
                format: int64
                type: integer
              recentChanges:
                description: The last 20 changes, oldest first. They outlast Events, which expire in an hour.
                items:
                  type: string
                maxItems: 20
                type: array
              rescan:
                description: The last sweep that the arpscope.dev/rescan annotation asked for.
                properties:
                  done:
                    description: Whether that sweep is over.
                    type: boolean
                  token:
                    description: The annotation's value.
                    type: string
                required:
                - done
                - token
                type: object
              rollback:
                description: >-
                  While RolledBack is True, the settings in force and the rejected ones, for the
                  node's next agent to carry on with.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              summary:
                description: Addresses by state. The counts are exact even when the list is truncated.
                properties:
                  conflicts:
                    default: 0
                    description: Addresses that several machines claim.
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
                type: object
              sweptGeneration:
                description: >-
                  The last generation whose settings have run for a whole sweep, or a minute of
                  one.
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
