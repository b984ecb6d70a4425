apiVersion: apps/v1
kind: Deployment
metadata:
  name: arpscope-controller
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "arpscope.labels" (list . "controller") | nindent 4 }}
spec:
  replicas: {{ int .Values.controller.replicas }}
  selector:
    matchLabels: {{- include "arpscope.selector" (list . "controller") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "arpscope.labels" (list . "controller") | nindent 8 }}
      annotations: {{ include "arpscope.podAnnotations" (list . .Values.controller 9712) }}
    spec:
      serviceAccountName: arpscope-controller
      {{- include "arpscope.pod" (list . .Values.controller (include "arpscope.controllerTolerations" . | fromYamlArray)) | nindent 6 }}
      affinity: {{- include "arpscope.centralAffinity" (list . "controller") | nindent 8 }}
      containers:
        - name: controller
          {{- include "arpscope.container" (list . .Values.controller list) | nindent 10 }}
          command: [arpscope-controller]
          args:
            {{- include "arpscope.namespaceArgs" . | nindent 12 }}
            {{- include "arpscope.sharedArgs" . | nindent 12 }}
            - {{ printf "--default-scan=%s" (toJson (.Values.agent.scan | default dict)) | quote }}
            - --listen=[::]:9712
            - {{ printf "--agent-node-selector=%s" (toJson (.Values.agent.nodeSelector | default dict)) | quote }}
            - {{ printf "--image=%s" (include "arpscope.image" .) | quote }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            - {{ printf "--cluster-domain=%s" .Values.clusterDomain | quote }}
            {{- if or .Values.monitoring.machineMetrics .Values.monitoring.prometheusRule.enabled .Values.monitoring.dashboards.enabled }}
            - --machine-metrics
            {{- end }}
            {{- if (.Values.console).enabled }}
            - --expect-console
            {{- end }}
            {{- if (.Values.relay).hub }}
            - --expect-hub
            {{- end }}
            {{- if .Values.openshift }}
            - --assigned-user
            {{- end }}
            - {{ printf "--poller-secrets=%s" (join "," (.Values.poller | default (dict "allowedSecrets" (list "snmp"))).allowedSecrets) | quote }}
            {{- $lists := dict "image-pull-secrets" .Values.image.pullSecrets "client-images" .Values.client.allowedImages "client-secrets" .Values.client.allowedSecrets }}
            {{- range $flag, $list := $lists }}
            {{- with $list }}
            - {{ printf "--%s=%s" $flag (join "," .) | quote }}
            {{- end }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9712}
          {{- include "arpscope.probes" "metrics" | nindent 10 }}
