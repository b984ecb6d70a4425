{{- $nodes := include "arpscope.accountNamespace" . }}
{{- $labels := include "arpscope.labels" (list . "agent") | nindent 4 -}}
# The controller keeps an account here for each node, with a role that names only that node's object.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $nodes }}
  labels: {{- $labels }}
---
# The account of the agents' pods. An admission policy lets each ask only for its own node's token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: arpscope-agent-login
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels }}
{{- $rights := dict
  "agent-login" (dict "resources" (list "serviceaccounts/token") "verbs" (list "create"))
  "controller" (dict "resources" (list "serviceaccounts") "verbs" (list "list" "watch" "create" "patch" "delete")) }}
{{- range $component, $rule := $rights }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arpscope-{{ $component }}
  namespace: {{ quote $nodes }}
  labels: {{- $labels }}
rules:
  - {apiGroups: [""], resources: {{ toJson $rule.resources }}, verbs: {{ toJson $rule.verbs }}}
---
{{ include "arpscope.binding" (list $ "Role" (print "arpscope-" $component) $component) }}
metadata:
  name: arpscope-{{ $component }}
  namespace: {{ quote $nodes }}
  labels: {{- $labels }}
{{- end }}
---
# For an agent that is no pod, which shows by a Lease that it is alive.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arpscope-heartbeat
  namespace: default
  labels: {{- $labels }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch]}
{{- range list "events" "heartbeat" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: arpscope-nodes-{{ . }}
  namespace: default
  labels: {{- $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: arpscope-{{ . }}}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ print "system:serviceaccounts:" $nodes | quote }}}
{{- end }}
---
# For agents that don't use their nodes' accounts. It lets each read every node's object.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-agent
  labels: {{- $labels }}
rules:
  - {apiGroups: [edge.arpscope.dev], resources: [customnodeconfigs], verbs: [list, watch]}
  - {apiGroups: [edge.arpscope.dev], resources: [customnodeconfigs/status], verbs: [patch]}
{{- /*
The shared account stays for as long as a pod has it, or that pod could not report until it was replaced. Where the
cluster can't be asked, as under Argo CD, it stays too. A node gets no token of an account that none of its pods has.
*/}}
{{- $isNeeded := or (not (include "arpscope.ownAccount" .)) (not (lookup "v1" "Namespace" "" "default")) }}
{{- if and (not $isNeeded) (lookup "v1" "ServiceAccount" .Release.Namespace "arpscope-agent") }}
{{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
{{- $isNeeded = or $isNeeded (eq .spec.serviceAccountName "arpscope-agent") }}
{{- end }}
{{- end }}
{{- if $isNeeded }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: arpscope-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels }}
---
{{ include "arpscope.binding" (list . "ClusterRole" "arpscope-agent" "agent") }}
metadata:
  name: arpscope-agent
  labels: {{- $labels }}
---
{{ include "arpscope.binding" (list . "Role" "arpscope-events" "agent") }}
metadata:
  name: arpscope-agent-events
  namespace: default
  labels: {{- $labels }}
{{- end }}
