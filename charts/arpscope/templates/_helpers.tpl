{{/* The resources are cluster-scoped, so a cluster has one release, and its objects have fixed names. */}}

{{/* Takes the root context and a component's name. */}}
{{- define "arpscope.selector" -}}
app.kubernetes.io/name: arpscope
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "arpscope.labels" -}}
{{- $root := index . 0 -}}
{{ include "arpscope.selector" . }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- define "arpscope.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag }}
{{- end }}

{{/* Both give names separated by commas. */}}
{{- define "arpscope.namespaces" -}}
{{ .Values.namespaces | default (list .Release.Namespace) | join "," }}
{{- end }}

{{- define "arpscope.scannerNamespaces" -}}
{{ .Values.scannerNamespaces | default (list .Release.Namespace) | join "," }}
{{- end }}

{{- define "arpscope.namespaceArgs" -}}
- --namespace={{ .Release.Namespace }}
- --namespaces={{ include "arpscope.namespaces" . }}
- --scanner-namespaces={{ include "arpscope.scannerNamespaces" . }}
- --account-namespace={{ include "arpscope.accountNamespace" . }}
{{- end }}

{{/* The flags that the agent and the controller must agree on. */}}
{{- define "arpscope.sharedArgs" -}}
- --max-rate={{ int .Values.maxRate }}
- --log-format={{ .Values.log.format }}
- --log-level={{ .Values.log.level }}
{{- end }}

{{/* Takes the root context, the component's values, and tolerations that come after those. */}}
{{- define "arpscope.pod" -}}
{{- $values := index . 1 -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- if not (index . 0).Values.openshift }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- if $values.persistence }}
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ concat ($values.tolerations | default list) (index . 2) | default list | toJson }}
{{- with $values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with (index . 0).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "arpscope.controlPlaneTolerations" -}}
- {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
- {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
{{- end }}

{{/* The affinity of something that serves the whole fleet. Takes the root context and the component's name. */}}
{{- define "arpscope.centralAffinity" -}}
# On a store's node it would go dark with the store.
nodeAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      preference:
        matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
    - weight: 50
      preference:
        matchExpressions: [{key: node-role.kubernetes.io/edge, operator: DoesNotExist}]
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      podAffinityTerm:
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {{- include "arpscope.selector" . | nindent 12 }}
{{- end }}

{{- define "arpscope.probes" -}}
readinessProbe:
  httpGet: {port: {{ . }}, path: /readyz}
  periodSeconds: 3
  timeoutSeconds: 3
livenessProbe:
  httpGet: {port: {{ . }}, path: /healthz}
  periodSeconds: 20
  timeoutSeconds: 10
{{- end }}

{{/* The controller may run beside the API server, and leaves a lost node at once instead of after five minutes. */}}
{{- define "arpscope.controllerTolerations" -}}
{{ include "arpscope.controlPlaneTolerations" . }}
- {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
- {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
{{- end }}

{{/* Takes the root context, the component's values, and the capabilities to add. */}}
{{- define "arpscope.container" -}}
image: {{ include "arpscope.image" (index . 0) | quote }}
imagePullPolicy: {{ (index . 0).Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ toJson (index . 1).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    {{- with index . 2 }}
    add: {{ toJson . }}
    {{- end }}
{{- end }}

{{/* Takes the root context, the component's values, and its port. */}}
{{- define "arpscope.podAnnotations" -}}
{{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" (index . 2 | int | toString) -}}
{{ merge (dict) (index . 1).podAnnotations (ternary $scrape (dict) (index . 0).Values.monitoring.annotations) | toJson }}
{{- end }}

{{/*
What the controller makes in a namespace, as a list of API groups and resources. Takes the root
context and the namespace. It matches `Kind::namespaces` in the controller.
*/}}
{{- define "arpscope.children" -}}
{{- $root := index . 0 -}}
{{- $namespace := index . 1 -}}
{{- $own := eq $namespace $root.Release.Namespace -}}
{{- $scanners := has $namespace (include "arpscope.scannerNamespaces" $root | splitList ",") -}}
{{- if or $own $scanners }}
- [apps, deployments]
{{- end }}
{{- if $own }}
- [batch, jobs]
- ["", configmaps]
{{- end }}
{{- if has $namespace (include "arpscope.namespaces" $root | splitList ",") }}
- ["", services]
- [discovery.k8s.io, endpointslices]
{{- end }}
{{- if or $own $scanners }}
- ["", serviceaccounts]
- [rbac.authorization.k8s.io, roles]
- [rbac.authorization.k8s.io, rolebindings]
{{- end }}
{{- end }}

{{- define "arpscope.allNamespaces" -}}
{{- $all := list .Release.Namespace (include "arpscope.namespaces" .) (include "arpscope.scannerNamespaces" .) -}}
{{ $all | join "," | splitList "," | uniq | join "," }}
{{- end }}

{{/* All of a binding but its metadata. Takes the root context, a role's kind and name, and a component. */}}
{{- define "arpscope.binding" -}}
{{- $root := index . 0 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}Binding
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 1 }}, name: {{ index . 2 }}}
subjects:
  - {kind: ServiceAccount, name: arpscope-{{ index . 3 }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}

{{/* The rule that lets the controller and the plugin see whether the CRDs are as new as they are. */}}
{{- define "arpscope.readCrds" -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    {{- range list "customnodeconfigs" "sites" "devices" "arpscans" "switches" "edgeclusters" }}
    - {{ . }}.edge.arpscope.dev
    {{- end }}
  verbs: [get]
{{- end }}

{{/* The number of bytes in a quantity such as 10Gi. */}}
{{- define "arpscope.bytes" -}}
{{- $units := dict "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{ mulf (regexFind "^[0-9.]+" (toString .)) (get $units (regexFind "[A-Za-z]+$" (toString .)) | default 1) }}
{{- end }}

{{/* The namespace of the nodes' own accounts. It holds nothing else, since agents may ask for tokens in it. */}}
{{- define "arpscope.accountNamespace" -}}
{{ .Release.Namespace | trunc 57 }}-nodes
{{- end }}

{{/* Not empty if agents trade their pod's token for their node's. Those that don't send that token can't. */}}
{{- define "arpscope.ownAccount" -}}
{{- with .Values.agent }}
{{- if not (or (eq (toString .ownAccount) "false") .kubeconfigSecret (hasPrefix "http://" (.apiServer | default ""))) }}true{{ end }}
{{- end }}
{{- end }}
