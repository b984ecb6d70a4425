---
# Generated from lib/api/src/resource by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: edgeclusters.edge.arpscope.dev
spec:
  group: edge.arpscope.dev
  names:
    categories:
    - arpscope
    kind: EdgeCluster
    plural: edgeclusters
    singular: edgecluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.arpscope\.dev/group
      name: Group
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.since
      name: Since
      type: date
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .spec.displayName
      name: Display-Name
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Another cluster, such as a shop's, whose relay reports to this cluster's
          console.
        properties:
          spec:
            description: >-
              How to recognise the cluster's relay. The label arpscope.dev/group puts all the
              cluster's Sites into a group.
            properties:
              displayName:
                description: A name for the cluster, for people to read.
                maxLength: 200
                type: string
              tokenSha256:
                description: >-
                  The SHA-256 of each token that the relay may use, as 64 hex digits. There are
                  two while a token is rotated, and with none the cluster is cut off.
                items:
                  pattern: ^[0-9a-fA-F]{64}$
                  type: string
                maxItems: 2
                type: array
            type: object
          status:
            description: >-
              What the console has heard of the cluster. The console writes this only when it
              changes.
            properties:
              message:
                description: What is wrong with the cluster's reports, if the console knows.
                type: string
              since:
                description: When the relay connected or, while it is Silent, when it was last heard.
                format: date-time
                type: string
              state:
                default: NeverConnected
                description: >-
                  Connected while the console has the relay's latest report, Silent if it no
                  longer does, or NeverConnected.
                enum:
                - Connected
                - Silent
                - NeverConnected
                type: string
              tokenInUse:
                description: The entry of spec.tokenSha256 that the relay last used.
                type: string
              version:
                description: The release of arpscope that the relay runs.
                type: string
            type: object
        required:
        - spec
        title: EdgeCluster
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
