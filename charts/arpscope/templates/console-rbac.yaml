{{- define "arpscope.consoleMetadata" -}}
name: arpscope-console
namespace: {{ quote .Release.Namespace }}
labels: {{- include "arpscope.labels" (list . "console") | nindent 2 }}
{{- end }}
{{- if (.Values.console).enabled }}
{{- $labels := include "arpscope.labels" (list . "console") }}
{{ include "arpscope.reader" (list . "console") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-console-hub
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [edge.arpscope.dev], resources: [edgeclusters/status], verbs: [patch]}
  # To learn which Sites and groups are worth asking about, for someone who signs in.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list, watch]}
{{- /* system:auth-delegator lets it ask who a token belongs to, and what they may do. */}}
{{- range $name, $role := dict "arpscope-console-reviews" "system:auth-delegator" "arpscope-console-hub" "arpscope-console-hub" }}
---
{{ include "arpscope.binding" (list $ "ClusterRole" (quote $role) "console") }}
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
{{- end }}
{{- $honoured := include "arpscope.namespaces" . | splitList "," }}
{{- range $namespace := concat $honoured (list .Release.Namespace "default") | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arpscope-console
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
rules:
  {{- if has $namespace $honoured }}
  # It writes only for someone whom RBAC would let do the same.
  - {apiGroups: [edge.arpscope.dev], resources: [devices], verbs: [create, patch, delete]}
  {{- end }}
  {{- if or (has $namespace $honoured) (eq $namespace "default") }}
  # To delete the Events that name a forgotten machine. The policy below keeps it to arpscope's own.
  - {apiGroups: [""], resources: [events], verbs: [list, delete]}
  {{- end }}
  {{- if eq $namespace $.Release.Namespace }}
  # To say why an agent is not running.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  {{- end }}
---
{{ include "arpscope.binding" (list $ "Role" "arpscope-console" "console") }}
metadata:
  name: arpscope-console
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: arpscope-console-events
  labels: {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [events], operations: [DELETE]}
  matchConditions:
    - name: from-the-console
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:arpscope-console'
  validations:
    - expression: oldObject.involvedObject.?apiVersion.orValue('').startsWith('edge.arpscope.dev/')
      message: the console may delete only the Events of arpscope's resources
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: arpscope-console-events
  labels: {{- $labels | nindent 4 }}
spec:
  policyName: arpscope-console-events
  validationActions: [Deny]
---
# For `kubectl arpscope history` and `console`. The port that they reach shows every Site, as the viewer role does.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arpscope-history
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods/portforward]
    resourceNames: [arpscope-console-0, arpscope-console-1, arpscope-console-2, arpscope-console-3, arpscope-console-4]
    verbs: [get, create]
{{- with .Values.viewers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: arpscope-history
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: arpscope-history}
subjects: {{ toJson . }}
{{- end }}
---
# For whoever may see every Site in the console, and nothing else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-helpdesk
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [edge.arpscope.dev], resources: [sites], verbs: [get]}
---
# For whoever may enroll other clusters. That includes deciding which group sees each of them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-enroller
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [edge.arpscope.dev], resources: [edgeclusters], verbs: [get, list, watch, create, patch, delete]}
---
# Bind it in a namespace, for whoever may declare and edit the Devices there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-device-editor
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [edge.arpscope.dev], resources: [devices], verbs: [create, patch]}
---
# The same, for whoever may remove them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-device-remover
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [edge.arpscope.dev], resources: [devices], verbs: [delete]}
{{- end }}
