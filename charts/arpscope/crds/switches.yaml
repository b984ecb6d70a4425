---
# Generated from lib/api/src/resource by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: switches.edge.arpscope.dev
spec:
  group: edge.arpscope.dev
  names:
    categories:
    - arpscope
    kind: Switch
    plural: switches
    singular: switch
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.arpscope\.dev/site
      name: Site
      type: string
    - jsonPath: .spec.address
      name: Address
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.since
      name: Since
      type: date
    - jsonPath: .status.parent.switch
      name: Parent
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .status.model
      name: Model
      priority: 1
      type: string
    - jsonPath: .status.serial
      name: Serial
      priority: 1
      type: string
    - jsonPath: .status.firmware
      name: Firmware
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A managed switch or a router, which arpscope reads by SNMP to learn which port
          each machine is on.
        properties:
          spec:
            description: >-
              Where the switch is, and how to sign in to it. The label arpscope.dev/site
              names the switch's Site.
            properties:
              address:
                description: >-
                  The switch's IPv4 address. The credentials are sent to this address, and to no
                  other.
                maxLength: 15
                type: string
                x-kubernetes-validations:
                - message: must be an IPv4 address
                  rule: >-
                    self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])$')
              credentialsSecret:
                default: snmp
                description: >-
                  A Secret in the same namespace, with the key community, or the keys username,
                  authProtocol, authPassword, privProtocol and privPassword. It must be in the
                  chart's poller.allowedSecrets.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              interval:
                description: >-
                  How often to poll the switch. The default is 1m, and anything under 5s counts
                  as 5s.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 500ms, 30s, 5m, 1h30m or 7d
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h|d))+$')
              port:
                default: 161
                description: The UDP port of the switch's SNMP agent.
                format: int32
                maximum: 65535
                minimum: 1
                type: integer
            required:
            - address
            type: object
          status:
            description: >-
              What the Site's poller has read. It is written only when it changes, and what a
              failed poll couldn't read stays as it was.
            properties:
              arpTable:
                additionalProperties:
                  type: string
                description: >-
                  The MAC address that the switch's own ARP table has had for each IP address.
                  Agents probe these first.
                maxProperties: 4096
                type: object
                x-kubernetes-map-type: atomic
              erasures:
                description: >-
                  The machines that the poller must forget. The controller adds them, and the
                  poller takes them out again.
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
              firmware:
                description: The version of the switch's software.
                maxLength: 64
                type: string
              mac:
                description: The switch's own MAC address. A router that has no MAC table has none here.
                pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                type: string
              message:
                description: What is wrong, with the remedy.
                maxLength: 1024
                type: string
              model:
                description: The switch's model, or else the start of its description.
                maxLength: 64
                type: string
              name:
                description: The name that the switch gives itself.
                maxLength: 64
                type: string
              parent:
                description: The next of the Site's Switches on the way to its nodes.
                properties:
                  ownPort:
                    description: The port of this switch which leads there.
                    maxLength: 64
                    type: string
                  port:
                    description: The port of that switch which leads here.
                    maxLength: 64
                    type: string
                  switch:
                    description: The name of that Switch.
                    maxLength: 63
                    type: string
                required:
                - port
                - switch
                type: object
              ports:
                additionalProperties:
                  description: One port of a switch.
                  properties:
                    aggregate:
                      description: The link aggregate that the port is a member of.
                      maxLength: 64
                      type: string
                    description:
                      description: The description in the switch's configuration.
                      maxLength: 64
                      type: string
                    duplex:
                      description: Full or Half, while the link is up.
                      enum:
                      - Full
                      - Half
                      type: string
                    errors:
                      description: >-
                        True if the port's count of errors grew in three of the last 16 polls. It stays
                        so until 16 polls find no new error.
                      type: boolean
                    flapping:
                      description: >-
                        True if the link changed in four of the last 16 polls. It stays so until 16
                        polls find no change.
                      type: boolean
                    link:
                      default: Down
                      description: Up, Down, or Disabled if the port is switched off in the switch's configuration.
                      enum:
                      - Up
                      - Down
                      - Disabled
                      type: string
                    macs:
                      additionalProperties:
                        description: How a machine is on its port.
                        properties:
                          direct:
                            default: false
                            description: >-
                              False if an access point, or a switch that is not read, is between the port and
                              the machine.
                            type: boolean
                          earlierMoves:
                            description: >-
                              The machine's moves before that one, oldest first, so that a console which was
                              away can record them.
                            items:
                              description: A machine's move from one switch port to another.
                              properties:
                                at:
                                  description: When the machine was first seen on the new port.
                                  format: date-time
                                  type: string
                                from:
                                  description: The switch and the port that it left.
                                  maxLength: 64
                                  type: string
                                to:
                                  description: The switch and the port that it came to.
                                  maxLength: 64
                                  type: string
                              required:
                              - at
                              - from
                              - to
                              type: object
                            maxItems: 16
                            type: array
                          movedFrom:
                            description: The switch and the port that the machine moved here from.
                            maxLength: 64
                            type: string
                          since:
                            description: When the machine was first seen on this port.
                            format: date-time
                            type: string
                          vlan:
                            description: The VLAN that the machine is in, if the switch says.
                            format: int32
                            maximum: 65535
                            minimum: 0
                            type: integer
                        required:
                        - since
                        type: object
                      description: >-
                        The machines that were last seen on this port, by MAC address. Those behind
                        another of the Site's Switches are left out.
                      maxProperties: 4096
                      type: object
                    neighbour:
                      description: >-
                        What announces itself on the port by LLDP or CDP, or last did before the link
                        went down.
                      properties:
                        kind:
                          description: Switch, AccessPoint, Phone or Other, by the capabilities that it claims.
                          enum:
                          - Switch
                          - AccessPoint
                          - Phone
                          - Other
                          type: string
                        mac:
                          description: Its MAC address.
                          pattern: ^([0-9a-f]{2}:){5}[0-9a-f]{2}$
                          type: string
                        name:
                          description: The name that it gives itself.
                          maxLength: 64
                          type: string
                        port:
                          description: Its name for its own port.
                          maxLength: 64
                          type: string
                      required:
                      - kind
                      type: object
                    poe:
                      description: Delivering, Off or Fault, for a port that can supply power.
                      enum:
                      - Delivering
                      - "Off"
                      - Fault
                      type: string
                    shared:
                      description: True if the port has had more machines at once than its neighbour accounts for.
                      type: boolean
                    since:
                      description: >-
                        When a poll first found the link in that state. Not set if it has been so since
                        the first poll.
                      format: date-time
                      type: string
                    speed:
                      description: The link's speed in Mbit/s, while it is up.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    vlan:
                      description: The port's untagged VLAN.
                      format: int32
                      maximum: 65535
                      minimum: 0
                      type: integer
                  type: object
                description: The switch's ports, by name.
                maxProperties: 1024
                type: object
                x-kubernetes-map-type: atomic
              serial:
                description: The serial number of the switch, or of the first member of a stack.
                maxLength: 64
                type: string
              since:
                description: When the state began.
                format: date-time
                type: string
              state:
                default: Pending
                description: >-
                  Ready, Partial if a table could not be read to its end, Unreachable,
                  BadCredentials, Pending until the first poll, or NotPolled if the controller finds that no
                  poller may or does read the switch.
                enum:
                - Pending
                - Ready
                - Partial
                - Unreachable
                - BadCredentials
                - NotPolled
                type: string
            type: object
        required:
        - spec
        title: Switch
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 lower-case letters, digits and hyphens
          rule: >-
            size(self.metadata.name) <= 63 &&
            self.metadata.name.matches('^[a-z0-9][-a-z0-9]*$')
    served: true
    storage: true
    subresources:
      status: {}
