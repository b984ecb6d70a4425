# For whoever may see the inventory. It is not part of the built-in `view` role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-viewer
  labels: {{- include "arpscope.labels" (list . "viewer") | nindent 4 }}
rules:
  - {apiGroups: [edge.arpscope.dev], resources: [customnodeconfigs, sites, devices, arpscans, switches, edgeclusters], verbs: [get, list, watch]}
  # The plugin tells from these whether the reports are current.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [arpscope-controller], verbs: [get, list]}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  {{- include "arpscope.readCrds" . | nindent 2 }}
  {{- if .Values.viewersSeeAllEvents }}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
  {{- end }}
{{- with .Values.viewers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: arpscope-viewers
  labels: {{- include "arpscope.labels" (list $ "viewer") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: arpscope-viewer}
subjects: {{ toJson . }}
{{- end }}
{{- /* RBAC can tell arpscope's Events from others only by their namespaces. */}}
{{- range $namespace := print "default," (include "arpscope.namespaces" .) | splitList "," | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arpscope-viewer
  namespace: {{ quote $namespace }}
  labels: {{- include "arpscope.labels" (list $ "viewer") | nindent 4 }}
rules:
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
{{- with $.Values.viewers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: arpscope-viewers
  namespace: {{ quote $namespace }}
  labels: {{- include "arpscope.labels" (list $ "viewer") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: arpscope-viewer}
subjects: {{ toJson . }}
{{- end }}
{{- end }}
