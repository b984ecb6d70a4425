{{- /*
Scanners, clients and the nodes' roles belong to users' resources, which an uninstall keeps, so the garbage collector
would leave them. This Job removes them once the controller can no longer put them back.
*/}}
{{- define "arpscope.hook" -}}
name: arpscope-uninstall
{{- with index . 1 }}
namespace: {{ quote . }}
{{- end }}
labels: {{- include "arpscope.labels" (list (index . 0) "uninstall") | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ index . 2 | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "arpscope.hook" (list . .Release.Namespace 0) | nindent 2 }}
{{- range $namespace := include "arpscope.allNamespaces" . | splitList "," }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "arpscope.hook" (list $ $namespace 0) | nindent 2 }}
rules:
  {{- range include "arpscope.children" (list $ $namespace) | fromYamlArray }}
  - {apiGroups: [{{ first . | quote }}], resources: [{{ last . }}], verbs: [list, delete]}
  {{- end }}
  {{- if eq $namespace $.Release.Namespace }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [arpscope-controller], verbs: [delete]}
  {{- end }}
---
{{ include "arpscope.binding" (list $ "Role" "arpscope-uninstall" "uninstall") }}
metadata: {{- include "arpscope.hook" (list $ $namespace 0) | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "arpscope.hook" (list . "" 0) | nindent 2 }}
rules:
  - {apiGroups: [edge.arpscope.dev], resources: [sites], verbs: [list, patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list, delete]}
---
{{ include "arpscope.binding" (list . "ClusterRole" "arpscope-uninstall" "uninstall") }}
metadata: {{- include "arpscope.hook" (list . "" 0) | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "arpscope.hook" (list . "" -1) | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: ["*"], resources: [clusterroles, clusterrolebindings], operations: [DELETE]}
  matchConditions:
    - name: from-the-job
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:arpscope-uninstall'
  validations:
    - expression: oldObject.metadata.name.matches('^arpscope-(node|site)-')
      message: an uninstall may delete only the nodes' roles
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "arpscope.hook" (list . "" -1) | nindent 2 }}
spec:
  policyName: arpscope-uninstall
  validationActions: [Deny]
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "arpscope.hook" (list . .Release.Namespace 1) | nindent 2 }}
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 120
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{- include "arpscope.labels" (list . "uninstall") | nindent 8 }}
    spec:
      serviceAccountName: arpscope-uninstall
      restartPolicy: Never
      {{- include "arpscope.pod" (list . .Values.controller (include "arpscope.controllerTolerations" . | fromYamlArray)) | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "arpscope.container" (list . .Values.controller list) | nindent 10 }}
          command: [arpscope-controller, --uninstall]
          args: {{- include "arpscope.namespaceArgs" . | nindent 12 }}
