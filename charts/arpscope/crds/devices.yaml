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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Something that should be on a site's LAN.
        properties:
          spec:
            description: >-
              How to recognise the device, and what the register says of it. The label
              arpscope.dev/site names its Site.
            properties:
              assetTag:
                description: The number on its asset label.
                maxLength: 200
                type: string
              description:
                description: Notes on it.
                maxLength: 2000
                type: string
              displayName:
                description: What people call it.
                maxLength: 200
                type: string
              expectedIP:
                description: The address that it should have. Any other sets the condition UnexpectedAddress.
                maxLength: 15
                type: string
                x-kubernetes-validations:
                - message: must be an IPv4 address
                  rule: >-
                    self.matches('^((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])$')
              location:
                description: Where it is.
                maxLength: 200
                type: string
              mac:
                description: "Its MAC: with colons, hyphens, Cisco's dots or no separator, in either case."
                maxLength: 17
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be a MAC address such as 00:40:8c:00:00:50, 00-40-8C-00-00-50,
                    0040.8c00.0050 or 00408c000050
                  rule: >-
                    self.matches('^(?i)(([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|([0-9a-f]{4}[.-]){2}[0-9a-f]{4}|[0-9a-f]{12})$')
              otherMacs:
                description: "Other MACs that count as the device: a second NIC, a dock, or the repeater that answers for it."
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
                description: Who looks after it.
                maxLength: 200
                type: string
              ports:
                description: With ports, a headless Service of the Device's name follows its address.
                items:
                  description: A port of a Device's Service.
                  properties:
                    name:
                      description: The port's name in the Service.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    port:
                      description: The port's number on the device.
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    protocol:
                      default: TCP
                      description: TCP, UDP or SCTP.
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
                description: Required, the default, or Optional for one that is not missed when it is away.
                enum:
                - Required
                - Optional
                type: string
              serial:
                description: Its serial number, as recorded. The one that it gives itself is in the status.
                maxLength: 200
                type: string
            required:
            - mac
            type: object
          status:
            description: What the Site's merged inventory says of the device.
            properties:
              conditions:
                description: Ready, UnexpectedAddress, DuplicateMac and, with ports, ServiceReady.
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
                description: The version of its firmware.
                maxLength: 64
                type: string
              ip:
                description: Its address, or the last one that it had.
                format: ipv4
                type: string
              lastKnownState:
                description: |-
                  What is known of a binding, an address or a Device.

                  States have two useful orders. Sort with [`Self::by_evidence`] or [`Self::by_presence`], which say which is meant.
                enum:
                - Conflict
                - Online
                - Offline
                - Unknown
                type: string
              lastSeen:
                description: When it was last heard. It is set only while it doesn't answer.
                format: date-time
                type: string
              model:
                description: The model that its machine gives.
                maxLength: 64
                type: string
              name:
                description: The host name that its machine gives.
                maxLength: 64
                type: string
              observedGeneration:
                description: The generation of the spec that this status is about.
                format: int64
                type: integer
              seenBy:
                description: The nodes and scanners that hear it.
                items:
                  type: string
                type: array
              serial:
                description: The serial number that its machine gives.
                maxLength: 64
                type: string
              since:
                description: The last change of state.
                format: date-time
                type: string
              state:
                default: Unknown
                description: Online, Offline, Conflict, or Unknown where no agent could have seen it.
                enum:
                - Conflict
                - Online
                - Offline
                - Unknown
                type: string
              type:
                description: What kind of thing it is, such as Camera.
                maxLength: 64
                type: string
              vendor:
                description: Who its MAC's prefix is registered to.
                type: string
            type: object
        required:
        - spec
        title: DeclaredDevice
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
