{{- if .Values.openshift }}
# OpenShift's restricted-v2, with the host's network and NET_RAW. The controller and the Jobs need only restricted-v2.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: arpscope
  labels: {{- include "arpscope.labels" (list . "scc") | nindent 4 }}
allowHostNetwork: true
# A scanner on the host's network declares its port.
allowHostPorts: true
allowedCapabilities: [NET_RAW]
requiredDropCapabilities: [ALL]
allowHostDirVolumePlugin: false
allowHostIPC: false
allowHostPID: false
allowPrivilegeEscalation: false
allowPrivilegedContainer: false
readOnlyRootFilesystem: true
runAsUser: {type: MustRunAsRange}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [configMap, downwardAPI, emptyDir, projected, secret]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arpscope-scc
  labels: {{- include "arpscope.labels" (list . "scc") | nindent 4 }}
rules:
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [arpscope], verbs: [use]}
{{- range $namespace := include "arpscope.allNamespaces" . | splitList "," }}
{{- $own := eq $namespace $.Release.Namespace }}
{{- $scanners := has $namespace (include "arpscope.scannerNamespaces" $ | splitList ",") }}
{{- if or $own $scanners }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: arpscope-scc
  namespace: {{ quote $namespace }}
  labels: {{- include "arpscope.labels" (list $ "scc") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: arpscope-scc}
subjects:
  {{- if $own }}
  - {kind: ServiceAccount, name: arpscope-agent, namespace: {{ quote $namespace }}}
  - {kind: ServiceAccount, name: arpscope-agent-login, namespace: {{ quote $namespace }}}
  - {kind: ServiceAccount, name: arpscope-client, namespace: {{ quote $namespace }}}
  {{- end }}
  {{- if $scanners }}
  # Each scanner's account is made along with its Arpscan.
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ print "system:serviceaccounts:" $namespace | quote }}}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
