{{- if (.Values.relay).hub }}
{{- $labels := include "arpscope.labels" (list . "relay") }}
{{ include "arpscope.reader" (list . "relay") }}
{{- if .Values.relay.allowEdits }}
{{- range $namespace := include "arpscope.namespaces" . | splitList "," }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arpscope-relay
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [edge.arpscope.dev], resources: [devices], verbs: [create, patch, delete]}
---
{{ include "arpscope.binding" (list $ "Role" "arpscope-relay" "relay") }}
metadata:
  name: arpscope-relay
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
