{{- if (.Values.console).enabled }}
# For whoever may acknowledge incidents and set maintenance, at the Sites that they may see. No such objects exist: the
# console asks RBAC about these names.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-responder
  labels: {{- include "arpscope.labels" (list . "responder") | nindent 4 }}
rules:
  - {apiGroups: [edge.arpscope.dev], resources: [incidents], verbs: [patch]}
  - {apiGroups: [edge.arpscope.dev], resources: [maintenance], verbs: [create]}
---
# The same, for whoever may have the console erase a machine.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-eraser
  labels: {{- include "arpscope.labels" (list . "eraser") | nindent 4 }}
rules:
  - {apiGroups: [edge.arpscope.dev], resources: [erasures], verbs: [create]}
{{- end }}
