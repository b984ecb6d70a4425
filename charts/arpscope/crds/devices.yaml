---
# Generated from lib/api/src/resource by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: devices.edge.arpscope.dev
spec:
  group: edge.arpscope.dev
  names:
    categories:
    - arpscope
    kind: Device
    plural: devices
    singular: device
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.arpscope\.dev/site
      name: Site
      type: string
    - jsonPath: .spec.mac
      name: MAC
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.ip
      name: IP
      type: string
    - jsonPath: .status.vendor
      name: Vendor
      type: string
    - jsonPath: .status.since
      name: Since
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .spec.displayName
      name: Display-Name
      priority: 1
      type: string
    - jsonPath: .status.type
      name: Type
      priority: 1
      type: string
    - jsonPath: .status.model
      name: Model
      priority: 1
      type: string
    - jsonPath: .spec.owner
      name: Owner
      priority: 1
      type: string
    - jsonPath: .spec.location
      name: Location
      priority: 1
      type: string
    - jsonPath: .spec.assetTag
      name: Asset-Tag
      priority: 1
      type: string
    - jsonPath: .status.attachment.switch
      name: Switch
      priority: 1
      type: string
    - jsonPath: .status.attachment.port
      name: Port
      priority: 1
      type: string
    - jsonPath: .spec.make
      name: Make
      priority: 1
      type: string
    - jsonPath: .spec.model
      name: Declared-Model
      priority: 1
      type: string
    - jsonPath: .spec.category
      name: Category
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Equipment that you expect to find on a site's LAN.
        properties:
          spec:
            description: >-
              How to recognise the device, and your own records about it. The label
              arpscope.dev/site names the device's Site.
            properties:
              assetTag:
                description: The number on the device's asset label.
                maxLength: 200
                type: string
              category:
                description: What the device is for, such as Card terminal. Reports can be by category.
                maxLength: 200
                type: string
              description:
                description: Free-form notes about the device.
                maxLength: 2000
                type: string
              displayName:
                description: A name for the device, for people to read.
                maxLength: 200
                type: string
              expectedIP:
                description: >-
                  The IP address that the device should have. If it answers at another address,
                  the condition UnexpectedAddress becomes True.
                maxLength: 15
                type: string
                x-kubernetes-validations:
                - message: must be an IPv4 address
                  rule: >-
                    self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])$')
              fields:
                additionalProperties:
                  maxLength: 200
                  type: string
                description: >-
                  Any other facts, by headings of your own. There may be 32, and a heading and a
                  text may each have 200 characters.
                maxProperties: 32
                type: object
                x-kubernetes-validations:
                - message: a heading must have from 1 to 200 characters
                  rule: self.all(heading, size(heading) >= 1 && size(heading) <= 200)
              location:
                description: The device's physical location.
                maxLength: 200
                type: string
              mac:
                description: >-
                  The device's MAC address. Write it with colons, hyphens, Cisco-style dots or no
                  separator, in upper or lower case.
                maxLength: 17
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be a MAC address such as 00:40:8c:00:00:50, 00-40-8C-00-00-50,
                    0040.8c00.0050 or 00408c000050
                  rule: >-
                    self.matches('^(?i)(([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|([0-9a-f]{4}[.-]){2}[0-9a-f]{4}|[0-9a-f]{12})$')
              make:
                description: Who made the device.
                maxLength: 200
                type: string
              model:
                description: >-
                  The device's model, according to your records. If the device reports another
                  model or serial number, the condition RecordMismatch becomes True.
                maxLength: 200
                type: string
              otherMacs:
                description: >-
                  Other MAC addresses that count as this device, such as a second NIC, a dock, or
                  a repeater that answers for it.
                items:
                  maxLength: 17
                  type: string
                  x-kubernetes-validations:
                  - message: >-
                      must be a MAC address such as 00:40:8c:00:00:50, 00-40-8C-00-00-50,
                      0040.8c00.0050 or 00408c000050
                    rule: >-
                      self.matches('^(?i)(([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|([0-9a-f]{4}[.-]){2}[0-9a-f]{4}|[0-9a-f]{12})$')
                maxItems: 16
                type: array
              owner:
                description: The person or team that looks after the device.
                maxLength: 200
                type: string
              ports:
                description: >-
                  The ports to publish. If any are listed, the controller keeps a headless
                  Service with the Device's name, which points to the device's current address.
                items:
                  description: A port of a Device's Service.
                  properties:
                    name:
                      description: The port's name in the Service.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    port:
                      description: The port number on the device.
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    protocol:
                      default: TCP
                      description: "The port's protocol: TCP, UDP or SCTP."
                      enum:
                      - TCP
                      - UDP
                      - SCTP
                      type: string
                  required:
                  - name
                  - port
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: must not name one port and protocol twice
                  rule: self.all(a, self.exists_one(b, a.port == b.port && a.protocol == b.protocol))
              presence:
                description: >-
                  Required (the default) if the device should always answer. Optional if it
                  should not count as missing while it is away. DuringHours if it should answer while
                  its Site is open.
                enum:
                - Required
                - Optional
                - DuringHours
                type: string
              serial:
                description: >-
                  The device's serial number, according to your records. The serial number that
                  the device itself reports is in the status.
                maxLength: 200
                type: string
            required:
            - mac
            type: object
          status:
            description: The device's state, according to the merged inventory of its Site.
            properties:
              attachment:
                description: The switch port that the device was last seen on, if the Site has Switches.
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
                  port:
                    description: The switch's name for the port.
                    maxLength: 64
                    type: string
                  since:
                    description: When the machine was first seen on this port.
                    format: date-time
                    type: string
                  switch:
                    description: The name of the Switch.
                    maxLength: 63
                    type: string
                  vlan:
                    description: The VLAN that the machine is in, if the switch says.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                required:
                - port
                - since
                - switch
                type: object
              conditions:
                description: "The Device's conditions: Ready, UnexpectedAddress, DuplicateMac, RecordMismatch if spec.serial or spec.model is set, and ServiceReady if spec.ports is."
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
              firmware:
                description: The firmware version that the machine gives.
                maxLength: 64
                type: string
              ip:
                description: The device's current IP address, or the last one that it had.
                format: ipv4
                type: string
              lastKnownState:
                description: >-
                  The device's previous state. Set only while the device's address is being
                  handed over from one node to another, in a Site that sets spec.watchers.
                enum:
                - Conflict
                - Online
                - Offline
                - Unknown
                type: string
              lastSeen:
                description: When the device was last heard. Set only while the device does not answer.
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
              observedGeneration:
                description: The metadata.generation of the Device that this status describes.
                format: int64
                type: integer
              offDuty:
                description: >-
                  True while a DuringHours device does not answer, and its Site is closed or has
                  only just opened.
                type: boolean
              seenBy:
                description: The nodes and Arpscan scanners that hear the device.
                items:
                  type: string
                type: array
              serial:
                description: The serial number that the machine gives.
                maxLength: 64
                type: string
              since:
                description: When the device's state last changed.
                format: date-time
                type: string
              state:
                default: Unknown
                description: "The device's state: Online, Offline, Conflict or Unknown. Unknown means that no agent was in a position to see the device."
                enum:
                - Conflict
                - Online
                - Offline
                - Unknown
                type: string
              type:
                description: >-
                  The kind of machine, such as Camera, Printer, Phone, Computer, Payment,
                  Industrial, Building, Network, Media or Storage.
                maxLength: 64
                type: string
              vendor:
                description: The organisation that the prefix of the device's MAC address is registered to.
                type: string
            type: object
        required:
        - spec
        title: Device
        type: object
        x-kubernetes-validations:
        - message: >-
            metadata.name must be at most 63 lower-case letters, digits and hyphens, and
            start with a letter
          rule: >-
            size(self.metadata.name) <= 63 &&
            self.metadata.name.matches('^[a-z][-a-z0-9]*$')
    served: true
    storage: true
    subresources:
      status: {}
