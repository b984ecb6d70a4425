apiVersion: v2
name: arpscope
description: Tells you what is on the LAN of each site in an edge Kubernetes fleet
type: application
version: 0.1.0
appVersion: 0.1.0
# The admission policy reads the node's name from a pod's token.
kubeVersion: ">=1.30.0-0"
keywords: [arp, edge, inventory, lan, monitoring]
annotations:
  artifacthub.io/license: Apache-2.0
