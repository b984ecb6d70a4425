{{- define "arpscope.monitoringMetadata" -}}
{{- $root := index . 0 -}}
name: arpscope-{{ index . 1 }}
namespace: {{ quote $root.Release.Namespace }}
labels:
  {{- include "arpscope.labels" . | nindent 2 }}
  {{- range $key, $value := $root.Values.monitoring.labels }}
  {{ quote $key }}: {{ quote $value }}
  {{- end }}
{{- end }}
{{- with .Values.monitoring.podMonitors }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "arpscope.monitoringMetadata" (list $ "agent") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "arpscope.selector" (list $ "agent") | nindent 6 }}
  podMetricsEndpoints:
    - interval: {{ quote .interval }}
      relabelings:
        # The agent declares no port.
        - {sourceLabels: [__meta_kubernetes_pod_ip], targetLabel: __address__, replacement: "$1:{{ int $.Values.agent.port }}"}
        - {sourceLabels: [__meta_kubernetes_pod_ip], regex: "(.*:.*)", targetLabel: __address__, replacement: "[$1]:{{ int $.Values.agent.port }}"}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "arpscope.monitoringMetadata" (list $ "controller") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "arpscope.selector" (list $ "controller") | nindent 6 }}
  podMetricsEndpoints:
    # Its `namespace`, `pod` and `node` labels are about what it reports on, not about itself.
    - {port: metrics, interval: {{ quote .interval }}, honorLabels: true}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "arpscope.monitoringMetadata" (list $ "arpscan") | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: {{ include "arpscope.scannerNamespaces" $ | splitList "," | toJson }}
  selector:
    matchLabels: {{- include "arpscope.selector" (list $ "arpscan") | nindent 6 }}
  podMetricsEndpoints:
    - {port: arpscan, interval: {{ quote .interval }}}
{{- if ($.Values.console).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "arpscope.monitoringMetadata" (list $ "console") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "arpscope.selector" (list $ "console") | nindent 6 }}
  podMetricsEndpoints:
    # The `namespace` label of another cluster's Device is not about the console.
    - {port: metrics, interval: {{ quote .interval }}, honorLabels: true}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.monitoring.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "arpscope.monitoringMetadata" (list . "alerts") | nindent 2 }}
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- with .Values.monitoring.runbookBaseUrl }}
{{- $base := trimSuffix "/" . }}
{{- range (first $alerts.groups).rules }}
{{- $url := print $base (trimPrefix "docs" .annotations.runbook) }}
{{- $_ := set .annotations "runbook" $url }}
{{- $_ := set .annotations "runbook_url" $url }}
{{- end }}
{{- end }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "arpscope.monitoringMetadata" (list . "dashboards") | nindent 2 }}
    grafana_dashboard: "1"
data:
  {{- range list "fleet" "site" }}
  arpscope-{{ . }}.json: {{ $.Files.Get (printf "files/dashboards/%s.json" .) | toJson }}
  {{- end }}
{{- end }}
