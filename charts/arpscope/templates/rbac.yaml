{{- $group := "edge.arpscope.dev" }}
{{- range list "controller" "client" "baseline" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: arpscope-{{ . }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "arpscope.labels" (list $ .) | nindent 4 }}
{{- end }}
{{- range $component, $role := dict "controller" "controller" "client" "viewer" "baseline" "viewer" }}
---
{{ include "arpscope.binding" (list $ "ClusterRole" (print "arpscope-" $role) $component) }}
metadata:
  name: arpscope-{{ $component }}
  labels: {{- include "arpscope.labels" (list $ $component) | nindent 4 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-controller
  labels: {{- include "arpscope.labels" (list . "controller") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  {{- include "arpscope.readCrds" . | nindent 2 }}
  - {apiGroups: [{{ $group }}], resources: [customnodeconfigs], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [{{ $group }}], resources: [sites], verbs: [list, watch, patch]}
  - {apiGroups: [{{ $group }}], resources: [customnodeconfigs/status, sites/status], verbs: [patch]}
  # In every namespace, so that it can stop the scanners of one that is taken out of scannerNamespaces.
  - {apiGroups: [{{ $group }}], resources: [arpscans], verbs: [list, watch]}
  - {apiGroups: [{{ $group }}], resources: [arpscans/status], verbs: [patch]}
  # For the nodes' own roles, to which an admission policy confines it. It may neither escalate nor bind.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list, watch, create, patch, delete]}
---
# Events about cluster-scoped objects go in `default`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arpscope-events
  namespace: default
  labels: {{- include "arpscope.labels" (list . "events") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arpscope-heartbeat-reader
  namespace: default
  labels: {{- include "arpscope.labels" (list . "controller") | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
---
{{ include "arpscope.binding" (list . "Role" "arpscope-heartbeat-reader" "controller") }}
metadata:
  name: arpscope-heartbeat-reader
  namespace: default
  labels: {{- include "arpscope.labels" (list . "controller") | nindent 4 }}
---
{{ include "arpscope.binding" (list . "Role" "arpscope-events" "controller") }}
metadata:
  name: arpscope-controller-events
  namespace: default
  labels: {{- include "arpscope.labels" (list . "controller") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arpscope-baseline
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "arpscope.labels" (list . "baseline") | nindent 4 }}
rules:
  - {apiGroups: [{{ $group }}], resources: [devices], verbs: [create]}
---
{{ include "arpscope.binding" (list . "Role" "arpscope-baseline" "baseline") }}
metadata:
  name: arpscope-baseline
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "arpscope.labels" (list . "baseline") | nindent 4 }}
{{- range $namespace := include "arpscope.allNamespaces" . | splitList "," }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arpscope-controller
  namespace: {{ quote $namespace }}
  labels: {{- include "arpscope.labels" (list $ "controller") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  {{- range include "arpscope.children" (list $ $namespace) | fromYamlArray }}
  - {apiGroups: [{{ first . | quote }}], resources: [{{ last . }}], verbs: [list, watch, create, patch, delete]}
  {{- end }}
  {{- if eq $namespace $.Release.Namespace }}
  - {apiGroups: [{{ $group }}], resources: [switches], verbs: [list, watch]}
  - {apiGroups: [{{ $group }}], resources: [switches/status], verbs: [patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [arpscope-controller], verbs: [get, patch]}
  {{- end }}
  {{- if has $namespace (include "arpscope.namespaces" $ | splitList ",") }}
  # It deletes Devices only for a Site that has deletionPolicy: DeleteDevices.
  - {apiGroups: [{{ $group }}], resources: [devices], verbs: [list, watch, patch, delete]}
  - {apiGroups: [{{ $group }}], resources: [devices/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}
---
{{ include "arpscope.binding" (list $ "Role" "arpscope-controller" "controller") }}
metadata:
  name: arpscope-controller
  namespace: {{ quote $namespace }}
  labels: {{- include "arpscope.labels" (list $ "controller") | nindent 4 }}
{{- end }}
