{{/*
The account of a program that reads the whole fleet and its agents' backlogs: the console or the relay. Takes the root
context and the component's name.
*/}}
{{- define "arpscope.reader" -}}
{{- $root := index . 0 -}}
{{- $name := index . 1 -}}
{{- $labels := include "arpscope.labels" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: arpscope-{{ $name }}
  namespace: {{ quote $root.Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
---
# The UID of kube-system says which cluster this is.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-{{ $name }}-cluster
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  # To ask an agent for its backlog, and to answer a marker of `forget`. The policy below allows no other change.
  - {apiGroups: [edge.arpscope.dev], resources: [customnodeconfigs, arpscans, sites], verbs: [patch]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: arpscope-{{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [edge.arpscope.dev], apiVersions: ["*"], resources: [customnodeconfigs, arpscans, sites], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: from-the-{{ $name }}
      expression: request.userInfo.username == 'system:serviceaccount:{{ $root.Release.Namespace }}:arpscope-{{ $name }}'
  variables:
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: >-
        dyn(object).?spec == dyn(oldObject).?spec
        && ['labels', 'ownerReferences', 'finalizers'].all(field, dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field])
        && [variables.before, variables.after].all(annotations, annotations.all(key,
          key == 'arpscope.dev/backlog' || key.startsWith('forget.arpscope.dev/') || variables.before[?key] == variables.after[?key]))
      message: the {{ $name }} may change only the annotation arpscope.dev/backlog, and those of forget
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: arpscope-{{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  policyName: arpscope-{{ $name }}
  validationActions: [Deny]
{{- range $binding, $role := dict (print "arpscope-" $name) "arpscope-viewer" (printf "arpscope-%s-cluster" $name) (printf "arpscope-%s-cluster" $name) }}
---
{{ include "arpscope.binding" (list $root "ClusterRole" (quote $role) $name) }}
metadata:
  name: {{ $binding }}
  labels: {{- $labels | nindent 4 }}
{{- end }}
{{- end }}
